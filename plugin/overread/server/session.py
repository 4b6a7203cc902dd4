"""Overread at work inside Orthanc: the node, its threads and its routes."""

import atexit
import socket
import sys
from datetime import datetime
from functools import cache
from typing import Any

import httpx
import orthanc

from overread.core.settings import parse_settings
from overread.core.settings.pacs import FetchSource
from overread.install.forgetting import FULL_DISK, why_held
from overread.server import places
from overread.server.answers import send_status
from overread.server.embedded import EmbeddedOrthanc, own_port
from overread.server.memory import Trimmer
from overread.server.metadata import MetadataGuard
from overread.server.metrics import Metrics
from overread.server.vanishing import VanishingWatch
from overread.service.background.holder import Holder
from overread.service.background.runner import Runner
from overread.service.fetch.fetcher import Fetcher
from overread.service.fetch.pacs import Pacs, WebPacs
from overread.service.node import Node
from overread.service.orthanc.spool import Spool
from overread.service.steps.publishing import METADATA
from overread.web.app import create_app
from overread.web.gateway import Gateway

GIL_TURN_SECONDS = 0.0005
"""A request takes the GIL dozens of times, and by default would wait 5 ms each time for a check."""


class Session:
    def __init__(
        self, configuration: dict[str, Any], started_at: datetime, spool: Spool | None
    ) -> None:
        """`spool` is there if instances are being held."""
        settings = parse_settings(configuration.get("Overread", {}))
        folder = places.storage_folder(configuration) / "overread"
        name = f"{socket.gethostname()}:{configuration.get('HttpPort', 8042)}"
        node = Node(name, settings, folder, EmbeddedOrthanc(configuration), started_at, spool)
        _guard_metadata(node, configuration.get("UserMetadata", {}))
        node.metadata_is_free &= not configuration.get("ReadOnly")
        self.runner = Runner(node)
        # Unless it is set, Orthanc asks for a password exactly when it allows remote access.
        remote = configuration.get("RemoteAccessAllowed", False)
        authenticated = configuration.get("AuthenticationEnabled", remote)
        self._gateway = Gateway(create_app(self.runner, authenticated))
        # An idle thread that wakes in the next interpreter, after /tools/reset, crashes Orthanc.
        atexit.register(self._gateway.close)
        sys.setswitchinterval(GIL_TURN_SECONDS)
        self.runner.start()
        self.runner.spawn("metrics", Metrics(self.runner).run_once)
        self.runner.spawn("trimmer", Trimmer().run_once)
        self._guard = MetadataGuard(node)
        self.runner.spawn("metadata guard", self._guard.run_once)
        is_archive = why_held(configuration, places.configuration_folder()) == FULL_DISK
        holder = Holder(node, is_archive, is_holding=bool(spool))
        start_holder = cache(lambda: self.runner.spawn("holder", holder.run_once))
        if spool or node.spool.indexed.exists():  # What is held or lost outlasts the setting.
            start_holder()
        self._watch = None if spool else VanishingWatch(node, on_loss=start_holder)
        if self._watch:
            self.runner.spawn("vanishing watch", self._watch.run_once)
        for source in settings.fetch:
            fetcher = Fetcher(self.runner, source, _pacs(node, source, configuration))
            self.runner.spawn(f"fetching {source.name}", fetcher.run_once)

    def note(self, change: int, level: int, resource_id: str) -> None:
        """Hands one of Orthanc's changes to the thread that deals with it."""
        node, changes = self.runner.node, orthanc.ChangeType
        is_instance = level == orthanc.ResourceType.INSTANCE
        if change == changes.UPDATED_METADATA:
            if is_instance or level == orthanc.ResourceType.STUDY:
                self._guard.updated["instance" if is_instance else "study"].append(resource_id)
        elif change == changes.DELETED and (is_instance or level == orthanc.ResourceType.SERIES):
            if self._watch:
                self._watch.deleted(resource_id)
            node.storing.note_deletion()
            node.deleted_instances.append(resource_id)
            node.log_grew.set()
        elif change == changes.NEW_INSTANCE:
            node.storing.note_arrival()
            node.log_grew.set()
            if self._watch:
                self._watch.arrived(resource_id)

    def answer(self, output: Any, uri: str, request: dict[str, Any]) -> None:
        response = self._gateway.answer(
            request["method"],
            uri,
            request.get("get", {}),
            request["headers"],
            request.get("body", b""),
        )
        _send(output, response)


def _pacs(node: Node, source: FetchSource, configuration: dict[str, Any]) -> Pacs:
    if source.method != "dicomweb":
        return Pacs(own_port(configuration), source, node.stopping)
    root = configuration.get("DicomWeb", {}).get("Root", "/dicom-web/")
    return WebPacs(own_port(configuration), source, node.stopping, root)


def _guard_metadata(node: Node, named: dict[str, int]) -> None:
    node.unnamed_metadata = set(METADATA) - named.keys()
    for offset, ours in enumerate(METADATA):
        number = node.settings.first_metadata_number + offset
        if ours not in named and number in named.values():
            node.metadata_is_free = False
            message = (
                f"No metadata is written, because UserMetadata gives number {number} to something"
                " else. Set Overread.FirstMetadataNumber to the first of three free numbers."
            )
            node.health.fault("metadata", message)


def _send(output: Any, response: httpx.Response) -> None:
    headers = dict(response.headers)
    headers.pop("content-length", None)
    if response.status_code == httpx.codes.METHOD_NOT_ALLOWED:
        output.SendMethodNotAllowed(headers.get("allow", "GET"))
        return
    is_ok = response.status_code == httpx.codes.OK
    media_type = headers.pop("content-type", "application/octet-stream") if is_ok else None
    for name, value in headers.items():
        output.SetHttpHeader(name, value)
    if is_ok:
        output.AnswerBuffer(response.content, media_type)
    else:
        send_status(output, response.status_code, response.text)
