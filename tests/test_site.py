"""The manual builds strictly as a site, and its search works."""

import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A strict build fails on a broken link or anchor, and on a page that the menu lacks."""
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return folder


def test_the_site_has_the_readme_and_the_examples(site):
    assert "catastrophic forgetting" in (site / "index.html").read_text()
    assert "grow_output" in (site / "examples" / "own_model" / "index.html").read_text()


def test_search_finds_a_page_without_the_network(site, browser):
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address, asked = f"http://127.0.0.1:{server.server_port}/", []
        page = browser.new_page()
        page.set_default_timeout(120_000)
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"{address}?q=generative+replay")
        page.wait_for_selector(".md-search-result__link[href*='glossary/']", state="attached")
        server.shutdown()
    assert [url for url in asked if not url.startswith(address)] == []
