"""One studio server and one headless Chromium for all browser tests.

They end with this package, since Playwright keeps an event loop running on the main thread.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.studio.actions import RECORD_NOTIFICATIONS_SCRIPT

TIMEOUT_SECONDS = 600  # a first use compiles, on a machine that may be loaded
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


class ServerProcess:
    """`prodsys studio` in a subprocess, with its own data directory."""

    def __init__(self, directory):
        self.directory, self.port, self.browser_context = directory, 0, None
        self.start()

    def start(self, *arguments):
        """Start the server, and open its new URL once in `browser_context`, as a user would."""
        script = Path(__file__).with_name("seeded_command.py")
        command = [sys.executable, script, "studio", "--no-browser", *arguments]
        self.process = subprocess.Popen(
            [*command, "--port", str(self.port)],
            env=os.environ | {"PRODSYS_STUDIO": str(self.directory)},
            stdout=subprocess.PIPE,
            text=True,
        )
        match = re.search(r"http://127.0.0.1:(\d+)/(\w+)/\S*", self.process.stdout.readline())
        self.url, self.port, self.token = match[0], int(match[1]), match[2]
        if self.browser_context:
            with self.browser_context.new_page() as page:
                page.goto(self.url, wait_until="commit")
                page.wait_for_function("sessionStorage.path")

    def stop(self):
        self.process.terminate()
        self.process.communicate(timeout=TIMEOUT_SECONDS)

    def restart(self, *arguments):
        self.stop()
        self.start(*arguments)


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    server = ServerProcess(tmp_path_factory.mktemp("studio"))
    yield server
    server.stop()


@pytest.fixture(scope="package")
def browser():
    if not (executable := shutil.which("chromium") or shutil.which("chromium-browser")):
        report = pytest.fail if os.environ.get("PRODSYS_REQUIRE_BROWSER") else pytest.skip
        report("the browser tests need chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * TIMEOUT_SECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="package")
def browser_context(browser):
    """Shared, so that the page's scripts are fetched and compiled once."""
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    context.set_default_timeout(1000 * TIMEOUT_SECONDS)
    context.add_init_script(RECORD_NOTIFICATIONS_SCRIPT)
    return context


@pytest.fixture
def page(browser_context, server):
    """A new tab on Browse, with no saved work. A script error or a remote request fails a test."""
    blank_state = server.directory / "tabs" / "blank.json"  # a new tab copies the latest state
    blank_state.parent.mkdir(exist_ok=True)
    blank_state.write_text("{}")
    os.utime(blank_state, (2**32, 2**32))
    page, problems = browser_context.new_page(), []
    local_prefixes = (f"http://127.0.0.1:{server.port}/", "data:", "blob:")
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda r: r.url.startswith(local_prefixes) or problems.append(r.url))
    server.browser_context = browser_context
    page.goto(server.url)
    page.get_by_role("tab", name="Browse").wait_for()
    blank_state.unlink()
    yield page
    server.browser_context = None
    for open_page in browser_context.pages:
        open_page.close()
    assert not problems
