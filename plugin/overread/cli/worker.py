"""`overread worker`: the plugin's checking, from another process or machine."""

import logging
import os
import signal
import socket
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from overread.cli import options


def worker(
    orthanc: Annotated[
        str,
        typer.Option(
            metavar="URL",
            envvar="OVERREAD_ORTHANC",
            help="Such as http://user:password@pacs:8042. The variable keeps it out of `ps`.",
        ),
    ],
    settings: options.SettingsFile = None,
    database: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="OVERREAD_DATABASE", help="The plugin's database."),
    ] = None,
    data: Annotated[
        Path, typer.Option(file_okay=False, help="The plugin's storage folder, or one for us.")
    ] = Path("data"),
    models: options.Models = None,
) -> None:
    """Check what an Orthanc stores, from outside it. Give it the plugin's settings."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # More cores are for more workers.
    from sqlalchemy.exc import ArgumentError, DBAPIError

    from overread.service.background.runner import Runner
    from overread.service.health import cause_of
    from overread.service.node import Node
    from overread.service.orthanc.archive import OrthancError, UnreachableError
    from overread.service.orthanc.remote import RemoteOrthanc

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with options.refusing_bad_input():
        chosen = options.build_settings(models, settings, None)
        changes = {"check_in_process": True, "database": database or chosen.database}
        remote = RemoteOrthanc(orthanc)
        try:
            remote.get("/system")
            name = f"{socket.gethostname()}#{os.getpid()}"
            node = Node(name, chosen.model_copy(update=changes), data / "overread", remote)
        except ArgumentError:
            raise ValueError("--database is no URL such as postgresql://user@host/name.") from None
        except (DBAPIError, OrthancError, UnreachableError) as error:
            raise ValueError(cause_of(error)) from None
    runner = Runner(node)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        runner.start()
        typer.echo(f"Checking what {remote.address} stores. Stop with Ctrl-C.")
        node.stopping.wait()
    runner.stop()
