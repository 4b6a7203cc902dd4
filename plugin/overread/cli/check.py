"""`overread check`: files and folders, with no server."""

import atexit
import gc
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from overread.cli import options

if TYPE_CHECKING:
    from overread.cli.table import ReportTable

REDRAW_SECONDS = 0.1


def check(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            exists=True,
            help="DICOM files, fundus JPEG or PNG, dose logs, tables of plan metrics, or folders.",
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one report a line.")] = False,
    all_items: Annotated[
        bool, typer.Option("--items", help="List the items that passed or do not apply, too.")
    ] = False,
    models: options.Models = None,
    settings: options.SettingsFile = None,
    columns: options.Columns = None,
    decimal_mark: options.DecimalMark = None,
    date_order: options.DateOrder = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Processes.", show_default="one a core")
    ] = None,
) -> None:
    """Check files and folders. Exit 0: nothing flagged; 1: flagged; 2: any error."""
    # The files are shared out among the cores, so a pool inside numpy could only get in the way.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A long log keeps millions of objects alive, and searching them for cycles is a third of it.
    gc.set_threshold(200_000, 50, 1000)
    # On the way out, Python would search every object for cycles several times more.
    atexit.register(gc.freeze)
    from pydantic_core import to_json

    from overread.core.report import Report, Status
    from overread.pipeline.files import list_files
    from overread.pipeline.parallel import FolderCheck

    with options.refusing_bad_input():
        context = options.build_context(
            models, settings, columns, decimal_mark=decimal_mark, date_order=date_order
        )
        files = list_files(paths)
    counts: Counter[Status] = Counter()
    any_error, print_line = False, _print_text if sys.stdout.isatty() else _print_bytes
    checking, table = FolderCheck(files, context, jobs), None if as_json else _table(all_items)

    def condense(report: Report) -> tuple[Status, bool, Any]:
        has_error = any(result.status is Status.ERROR for result in report.checks)
        shown = table.if_room_for(report) if table else to_json(report)
        return report.status, has_error, shown

    with _progress(len(files)) as advance, closing(checking.reports(advance, condense)) as reports:
        for status, has_error, shown in reports:
            counts[status] += 1
            any_error |= has_error
            if not table:
                print_line(shown)
            elif shown:
                table.add(shown)
    if table:
        table.close(counts, checking.passed_over)
    if any_error:
        raise typer.Exit(options.USAGE_OR_ERROR)
    raise typer.Exit(1 if counts[Status.FLAGGED] else 0)


def _print_text(line: bytes) -> None:
    """Through the progress bar, which stays below it."""
    print(line.decode(), flush=True)


def _print_bytes(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def _table(all_items: bool) -> "ReportTable":
    from rich import get_console

    from overread.cli.table import ReportTable

    return ReportTable(get_console(), all_items)


@contextmanager
def _progress(n_files: int) -> Iterator[Callable[[], None]]:
    """On the terminal that shows the results if there is one, so that it stays below them."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich import get_console
    from rich.console import Console
    from rich.progress import Progress

    shared = sys.stdout.isatty()
    console = get_console() if shared else Console(stderr=True)
    # With no thread of its own, since processes are forked while it is shown.
    bar = Progress(console=console, transient=True, redirect_stdout=shared, auto_refresh=False)
    task, drawn_at = bar.add_task("Checking", total=n_files), 0.0

    def advance() -> None:
        nonlocal drawn_at
        bar.advance(task)
        if time.monotonic() - drawn_at > REDRAW_SECONDS:
            bar.refresh()
            drawn_at = time.monotonic()

    with bar:
        yield advance
