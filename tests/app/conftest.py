import shutil
import tempfile

import pytest
from app.browsing import TIMEOUT_SECONDS, Server, Tab
from app.client import Client
from playwright.sync_api import expect, sync_playwright

_CHROMIUM_OPTIONS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return Client(tmp_path)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"))
    yield server
    if server.process.poll() is None:
        server.stop()
    assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if path is None:
        pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=1000 * TIMEOUT_SECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=_CHROMIUM_OPTIONS, timeout=1000 * TIMEOUT_SECONDS
        )


@pytest.fixture
def tab(browser, server):
    """A tab on a new analysis."""
    if server.process.poll() is not None:
        server.start()
    with browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(1000 * TIMEOUT_SECONDS)
        tab = Tab(context.new_page())
        tab.open(server.url)
        tab.pick("page", "Analyses")
        tab.click("#new")
        yield tab
