import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import settings

from overread.core.inference.catalog import Catalog
from overread.core.kind import Context
from overread.core.settings import Settings
from overread.pipeline.demo import TRUST_VARIABLE
from tests.support.server import Server

pytest_plugins = ["tests.support.postgres"]

ROOT = Path(__file__).parent.parent

# Simulated models judge what our simulators make, as they judge the demo's registered files.
os.environ[TRUST_VARIABLE] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


SLOW_FIXTURES = {"start_server", "start_module_server", "server", "cluster", "postgres", "browser"}
SLOW_PATHS = (
    *("tests/training/", "tests/deployment/", "tests/install/", "tests/cli/test_serve.py"),
    "tests/service/models/test_first_month.py",
)


def pytest_collection_modifyitems(items):
    for item in items:
        needs_server = SLOW_FIXTURES & set(item.fixturenames) or "[postgresql" in item.name
        if needs_server or item.nodeid.startswith(SLOW_PATHS):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def corpus():
    """The folder of real public files, which is not part of the repository."""
    folder = Path(os.environ.get("OVERREAD_CORPUS", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        reason = f"no corpus of real files at {folder}; OVERREAD_CORPUS names it"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return folder


@pytest.fixture(scope="session")
def context():
    """Default settings and the shipped models."""
    return Context(Settings(), Catalog())


@contextmanager
def _servers(tmp_path_factory):
    made = []

    def start(settings=None, **options):
        made.append(Server(tmp_path_factory.mktemp("orthanc"), settings, **options))
        return made[-1].start()

    try:
        yield start
    finally:
        for server in made:
            server.kill()


@pytest.fixture
def start_server(tmp_path_factory):
    """Starts real Orthancs that last for one test. It takes the arguments of `Server`."""
    with _servers(tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="module")
def start_module_server(tmp_path_factory):
    with _servers(tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="module")
def server(start_module_server):
    """A real Orthanc with the shipped settings, shared by one file's tests."""
    return start_module_server().settle()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """A Chromium tab. A script error in it fails the test."""
    tab = browser.new_page(viewport={"width": 1366, "height": 800})
    errors = []
    tab.on("pageerror", lambda error: errors.append(error))
    yield tab
    tab.close()
    assert not errors


@pytest.fixture
def start_sabotaged(start_server, tmp_path):
    """Starts an Orthanc that runs tests/support/sabotage.py, whose signals are in `tmp_path`."""

    def start(settings=None, **options):
        script = {"SiteScript": str(ROOT / "tests" / "support" / "sabotage.py")}
        env = {"SABOTAGE_FOLDER": str(tmp_path)}
        return start_server(script | (settings or {}), env=env, **options).settle()

    return start
