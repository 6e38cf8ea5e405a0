"""A pytest plugin: pages in a real Chromium, and what passes over their sockets."""

import shutil
import time
from contextlib import contextmanager

import msgpack
import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def launched():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--enable-unsafe-swiftshader"])


@pytest.fixture(scope="session")
def browser():
    with launched() as running:
        yield running


@pytest.fixture
def page(browser):
    """It fails the test if a script throws, WebGL complains, or the CSP is broken."""
    faults, signs = [], ("Content Security Policy", "INVALID_", "Trusted")
    size = {"width": 900, "height": 560}
    with browser.new_context(viewport=size, ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE_MS)
        opened = context.new_page()
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on(
            "console", lambda line: any(s in line.text for s in signs) and faults.append(line)
        )
        yield opened
    assert not faults


class Wire:
    """The messages of a page's WebSockets, as Chromium saw them."""

    def __init__(self, page):
        self.page, self.urls, self._sent, self._received = page, [], [], []
        page.on("websocket", self._listen)

    def _listen(self, socket):
        self.urls.append(socket.url)
        socket.on("framesent", lambda data: self._sent.append(msgpack.unpackb(data)))
        socket.on("framereceived", lambda data: self._received.append(msgpack.unpackb(data)))

    def sent(self, kind):
        return [message for message in self._sent if message["type"] == kind]

    def received(self, kind):
        return [message for message in self._received if message["type"] == kind]

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not (result := condition()):
            assert time.monotonic() < deadline, self.page.inner_text("body")
            self.page.wait_for_timeout(50)
        return result
