"""Hooks Overread into Orthanc, with the standard library alone, so it can say what is missing."""

import json
import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from importlib import invalidate_caches
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

import orthanc

from overread.install.forgetting import why_held
from overread.server import holding, places, quirks
from overread.server.admission import Lane
from overread.server.answers import send_status
from overread.service.orthanc.spool import Spool

if TYPE_CHECKING:
    from overread.server.session import Session

ROUTES = (r"/overread(/api/[ -~]*|/[ -~]*\.[a-z0-9]+)?", "/(instances|studies)/[ -.0-~]+/overread")
"""Orthanc itself refuses the rest, before the Python plugin copies a body or fails on a byte."""
BUSY = "Overread is busy, or its database is locked. Try again in a moment."
RETRY_SECONDS = 3
LOADING_SECONDS = 60
_LOADED_IN = "OVERREAD_LOADED_IN_PROCESS"

log = logging.getLogger("overread")

# The plugin frees callbacks without holding the GIL, which crashes if its reference is the last.
_CALLBACKS: list[Callable[..., None]] = []


def register(configuration: dict[str, Any]) -> None:
    _start_afresh_after_reset()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Leaves the other cores to Orthanc.
    quirks.load_pillow_with_its_own_libjpeg()
    log.addHandler(_OrthancLog())
    log.propagate = False
    spool = None
    if why_held(configuration, places.configuration_folder()):
        spool = Spool(places.storage_folder(configuration) / "overread")
        with suppress(OSError):  # The status will name it.
            spool.prepare()
        _CALLBACKS.append(holding.register(configuration, spool))
    plugin = Plugin(configuration, spool)
    on_request, on_change = plugin.on_request, plugin.on_change
    _CALLBACKS.extend([on_request, on_change])
    for route in ROUTES:
        orthanc.RegisterRestCallback(route, on_request)
    orthanc.RegisterOnChangeCallback(on_change)
    script = (Path(__file__).parents[1] / "web" / "static" / "explorer.js").read_text("utf-8")
    extend = orthanc.ExtendOrthancExplorer
    extend(script)
    # Orthanc takes one of each from Python, so a site's own script goes through ours.
    orthanc.RegisterOnChangeCallback = plugin.site_callbacks.append
    orthanc.ExtendOrthancExplorer = lambda theirs: extend(f"{script}\n{theirs}")


def _start_afresh_after_reset() -> None:
    """/tools/reset makes a second interpreter in the process, in which numpy cannot be loaded."""
    if os.environ.pop(_LOADED_IN, None) == str(os.getpid()):
        command = Path("/proc/self/cmdline").read_bytes().split(b"\0")[:-1]
        os.execvp(command[0], command)
    os.environ[_LOADED_IN] = str(os.getpid())


class Plugin:
    def __init__(self, configuration: dict[str, Any], spool: Spool | None) -> None:
        self._spool = spool
        self.site_callbacks: list[Callable[[int, int, str], None]] = []
        self._configuration = configuration
        self._started_at = datetime.now(UTC)
        self._session: Session | None = None
        self._fault = "Overread is starting."
        self._reads, self._changes = Lane(8), Lane(3)
        self._tried, self._stopping = Event(), Event()
        self._loader = Thread(target=self._load, name="loader", daemon=True)

    def on_change(self, change: int, level: int, resource_id: str) -> None:
        """Orthanc queues these calls, so no sender waits for one."""
        if change == orthanc.ChangeType.ORTHANC_STARTED:
            self._loader.start()
        elif change == orthanc.ChangeType.ORTHANC_STOPPED:
            self._stop()
        elif self._session:
            self._session.note(change, level, resource_id)
        for callback in self.site_callbacks:
            callback(change, level, resource_id)

    def on_request(self, output: Any, uri: str, **request: Any) -> None:
        lane = self._reads if request["method"] == "GET" else self._changes
        try:
            with lane.admitting() as admitted:
                self._tried.wait(LOADING_SECONDS if admitted else 0)
                if admitted and self._session and not self._stopping.is_set():
                    self._session.answer(output, uri, request)
                else:
                    _refuse(output, uri, self._fault if admitted else BUSY)
        finally:
            quirks.free_leaked(request)

    def _load(self) -> None:
        """Off Orthanc's start-up path, and again until whatever is wrong has been mended."""
        while not self._stopping.is_set():
            try:
                invalidate_caches()
                from overread.server.session import Session

                self._session = Session(self._configuration, self._started_at, self._spool)
                log.warning("Started.")
            except Exception as error:
                if (fault := _cannot_start(error)) != self._fault:
                    log.error("%s", fault)
                self._fault = fault
            self._tried.set()
            if self._session or self._stopping.wait(RETRY_SECONDS):
                return

    def _stop(self) -> None:
        self._stopping.set()
        if self._loader.is_alive():
            self._loader.join(LOADING_SECONDS)
        self._fault = "Orthanc is stopping."
        self._tried.set()
        if self._session:
            self._session.runner.stop()


def _refuse(output: Any, uri: str, cause: str) -> None:
    if uri == "/overread/api/status":
        status = {"healthy": False, "faults": [cause], "pending": None}
        output.AnswerBuffer(json.dumps(status), "application/json")
    else:
        output.SetHttpHeader("Content-Type", "application/json")
        output.SetHttpHeader("Retry-After", str(RETRY_SECONDS))
        send_status(output, 503, json.dumps({"detail": cause}))


def _cannot_start(error: Exception) -> str:
    cause = " ".join(str(getattr(error, "orig", error)).split()).rstrip(".")
    if isinstance(error, ImportError):
        python = f"{sys.version_info.major}.{sys.version_info.minor}"
        cause = f"a package for Orthanc's Python {python} is missing or broken: {cause}"
    return f"Nothing is being checked: {cause}."


class _OrthancLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        write = orthanc.LogError if record.levelno >= logging.ERROR else orthanc.LogWarning
        write(f"Overread: {record.getMessage()}")
