"""Takes a request as Orthanc hands it over, guards it, and runs it through the application."""

import asyncio
import threading
from collections.abc import Mapping
from string import printable
from typing import Any, cast
from urllib.parse import quote, urlsplit

import httpx
from a2wsgi import ASGIMiddleware
from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from overread.pipeline.faults import log, unexpected
from overread.store.database import patience

MAX_BODY_BYTES = 64 << 20
MAX_JSON_BYTES = 1 << 20
MAX_URL_CHARACTERS = 16_000
PATIENCE_SECONDS = 3

SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; object-src 'none';"
    " base-uri 'none'; form-action 'self'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_URL_SAFE = printable.translate(dict.fromkeys(map(ord, " #\t\n\r\x0b\x0c")))


class Gateway:
    def __init__(self, app: FastAPI) -> None:
        self._file_paths: set[str] = app.state.file_paths
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="web", daemon=True)
        self._thread.start()

        async def impatient(scope: Scope, receive: Receive, send: Send) -> None:
            patience.set(PATIENCE_SECONDS)
            await app(scope, receive, send)

        wsgi = ASGIMiddleware(cast(Any, impatient), loop=self._loop)
        self._transport = httpx.WSGITransport(cast(Any, wsgi))

    def close(self) -> None:
        """Ends the threads that served requests. None may be under way."""
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        for thread in threading.enumerate():
            if thread.name == "AnyIO worker thread":  # AnyIO has no public way to end them.
                cast(Any, thread).queue.put(None)
                thread.join()

    def answer(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        headers: Mapping[str, str],
        body: bytes,
    ) -> httpx.Response:
        """Orthanc has decoded the path but not the query, and has lowered the headers' names."""
        try:
            response = self._answer(method, path, query, dict(headers), body)
        except Exception as error:
            log.error("%s", unexpected(error))
            response = _refusal(500, unexpected(error))
        response.headers.update(SAFETY_HEADERS)
        is_static = path.startswith("/overread/static/")
        response.headers.setdefault("Cache-Control", "no-cache" if is_static else "no-store")
        return response

    def _answer(
        self, method: str, path: str, query: Mapping[str, str], headers: dict[str, str], body: bytes
    ) -> httpx.Response:
        if method != "GET" and _is_from_another_site(headers):
            return _refusal(403, "A page of another site may not change anything here.")
        if body[:64].lstrip().startswith((b"{", b"[")):
            # Orthanc's own routes take JSON under any type, and so `curl -d` is the custom.
            headers["content-type"] = "application/json"
        is_file = path in self._file_paths and "json" not in headers.get("content-type", "")
        limit = MAX_BODY_BYTES if is_file else MAX_JSON_BYTES
        if len(body) > limit:
            return _refusal(413, f"The body is larger than the limit of {limit >> 20} MB.")
        pairs = "&".join(f"{name}={value}" for name, value in query.items())
        target = f"{quote(path)}?{quote(pairs, safe=_URL_SAFE)}"
        if len(target) > MAX_URL_CHARACTERS:
            return _refusal(414, f"The URL is longer than the limit of {MAX_URL_CHARACTERS}.")
        passed_on = {
            name: value if value.isascii() else quote(value)
            for name, value in headers.items()
            if name.isascii() and name not in ("content-length", "range")
        }
        request = httpx.Request(method, f"http://orthanc{target}", headers=passed_on, content=body)
        response = self._transport.handle_request(request)
        response.read()
        return response


def _is_from_another_site(headers: Mapping[str, str]) -> bool:
    """Browsers send Sec-Fetch-Site only to HTTPS and localhost, and Origin with every change."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    if "origin" not in headers:
        return False
    try:
        origin = urlsplit(headers["origin"]).netloc
    except ValueError:
        return True
    return origin not in (headers.get("host"), headers.get("x-forwarded-host"))


def _refusal(status: int, reason: str) -> httpx.Response:
    return httpx.Response(status, json={"detail": reason})
