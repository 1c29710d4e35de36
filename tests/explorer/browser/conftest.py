"""The explorer, served and exported, in a real browser. Tests wait for conditions, never times."""

from pathlib import Path

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from slowwave.cli import app

PATIENCE = 120_000  # milliseconds: on a fresh machine, the first answer compiles the kernel
PROBES = Path(__file__).with_name("probes.js").read_text(encoding="utf-8")


class Tab:
    """A Playwright page, with a reader's moves and the functions of probes.js."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    def probe(self, name, *arguments):
        return self.page.evaluate(f"(given) => probes.{name}(...given)", list(arguments))

    def pick(self, **choices):
        for name, value in choices.items():
            self.page.check(f'[name="{name.replace("_", "-")}"][value="{value}"]')

    def change(self, key, value):
        self.page.fill(f'[name="{key}"]', value)
        self.page.press(f'[name="{key}"]', "Tab")

    def settle(self):
        """Wait until every answer has arrived and is drawn."""
        self.page.wait_for_selector("#cards .verdict")
        expect(self.page.locator('.status[data-state="waiting"]')).to_have_count(0)
        self.probe("painted")

    def wait_for_address(self, ending):
        self.page.wait_for_function(
            "(ending) => location.search + location.hash === ending", arg=ending
        )

    def wait_for_view(self, view):
        self.page.wait_for_function("(view) => probes.view() === view", arg=view)


@pytest.fixture(scope="session")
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
    expect.set_options(timeout=PATIENCE)

    def open_page(address, query="", **options):
        page = browser.new_page(**{"reduced_motion": "reduce", **options})
        pages.append(page)
        page.set_default_timeout(PATIENCE)
        page.add_init_script(PROBES)
        page.on("pageerror", lambda error: faults.append(error))
        own = (address, "data:")
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(address + query)
        tab = Tab(page)
        tab.settle()
        return tab

    yield open_page
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture(params=["served", "exported"])
def address(request, browser):
    return request.getfixturevalue(request.param)


@pytest.fixture
def everything():
    """An address that unfolds every part of the page, from recorded runs alone."""
    return (
        "?stage=morning&picture=B&output=D&spike=3&shared=15&guess=4&answer=open&table=open"
        "&specialists=open&step=3000&speed=slow&digits=morning"
        "&rule=caffeine&awake=16&trained=caffeine-16&against=baseline-16"
    )
