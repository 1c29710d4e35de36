"""The explorer, served and exported, in a real browser."""

import shutil
import socket
import threading

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright
from typer.testing import CliRunner

from slowwave.cli import app
from slowwave.explorer.server import HOST, create_app

PATIENCE = 120_000  # milliseconds: on a fresh machine, the first answer compiles the kernel


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def served():
    with socket.create_server((HOST, 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(), log_level="warning"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield f"http://{HOST}:{listener.getsockname()[1]}/"
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def export_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "sleep.html"
    result = CliRunner().invoke(app, ["explore", "--export", str(path)], catch_exceptions=False)
    assert result.exit_code == 0
    return path


@pytest.fixture
def exported(export_file):
    return export_file.as_uri()


@pytest.fixture
def visit(browser):
    """Open an address. Afterwards, no script may have failed or reached elsewhere."""
    pages, faults = [], []

    def open_page(address, query="", **options):
        page = browser.new_page(**{"reduced_motion": "reduce", **options})
        pages.append(page)
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
        page.goto(address + query)
        page.wait_for_selector("#cards .verdict")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture(params=["served", "exported"])
def address(request, browser):
    return request.getfixturevalue(request.param)
