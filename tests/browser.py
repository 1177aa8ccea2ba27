"""Open a page in headless Chromium, offline, and fail on any console error or network request."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("chromium is not on PATH; .ci/chromium installs it on Debian")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def opened(html, width=1280, browser=None, anchor="", **emulated):
    """The page, with its charts drawn. Pass a `browser` from `chromium` to open several pages in one."""
    if browser is None:
        with chromium() as own, opened(html, width, own, anchor, **emulated) as page:
            yield page
        return
    with tempfile.TemporaryDirectory() as folder:
        path, faults = Path(folder, "report.html"), []
        path.write_text(html, encoding="utf-8")
        with browser.new_context(offline=True, viewport={"width": width, "height": 800}, **emulated) as context:
            page = context.new_page()
            page.on("console", lambda message: message.type == "error" and faults.append(message.text))
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on("request", lambda sent: sent.url.startswith((path.as_uri(), "blob:")) or faults.append(sent.url))
            page.goto(path.as_uri() + anchor)
            assert faults == []
            if page.locator("iframe").count() == 0:
                wait_for_charts(page)
            yield page
        assert faults == []


def wait_for_charts(page):
    page.wait_for_selector("body[data-drawn=true]", timeout=120_000)
