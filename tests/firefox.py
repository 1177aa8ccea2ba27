"""Open a page from file:// in headless Firefox, with the few methods of a Playwright page that the shared tests use."""

import base64
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

# Firefox then has no reason to use the network, and no way to find a host.
OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
}


@contextmanager
def firefox(dark=False):
    program, geckodriver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if program is None or geckodriver is None:
        pytest.skip("firefox or geckodriver is not on PATH; .ci/firefox installs them on Debian")
    from selenium import webdriver

    with tempfile.TemporaryDirectory() as folder:
        options = webdriver.FirefoxOptions()
        options.binary_location, options.enable_bidi = program, True
        options.add_argument("-headless")
        preferences = {"browser.download.folderList": 2, "browser.download.dir": folder}
        preferences["layout.css.prefers-color-scheme.content-override"] = 0 if dark else 1
        for name, value in (OFFLINE | preferences).items():
            options.set_preference(name, value)
        with webdriver.Firefox(options, webdriver.FirefoxService(geckodriver)) as driver:
            yield FirefoxPage(driver, Path(folder))


class FirefoxPage:
    def __init__(self, driver, folder):
        self.driver, self.folder, self.faults = driver, folder, []
        driver.script.add_javascript_error_handler(lambda entry: self.faults.append(entry.text))

    @contextmanager
    def opened(self, html, width=1280, anchor=""):
        """Like `browser.opened`, it fails on any script error."""
        path = self.folder / f"report-{len(list(self.folder.iterdir()))}.html"
        path.write_text(html, encoding="utf-8")
        self.faults.clear()
        viewport = {"width": width, "height": 800}
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=viewport)
        self.goto(path.as_uri() + anchor)
        self.wait_for_selector("body[data-drawn=true], iframe")
        yield self
        assert self.faults == []

    @property
    def url(self):
        return self.driver.current_url

    def goto(self, url):
        self.driver.get(url)

    def go_back(self):
        self.driver.back()

    def evaluate(self, expression):
        return self.driver.execute_script(f"return ({expression})")

    def wait_for_selector(self, selector):
        return self._until(lambda: self.driver.find_elements("css selector", selector))[0]

    def click(self, selector):
        element = self.wait_for_selector(selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def fill(self, selector, text):
        self.wait_for_selector(selector).clear()
        self.wait_for_selector(selector).send_keys(text)

    def press(self, selector, key):
        from selenium.webdriver import Keys

        self.wait_for_selector(selector).send_keys({"ArrowLeft": Keys.ARROW_LEFT, "Enter": Keys.ENTER}[key])

    def select_option(self, selector, *, index):
        self.click(f"{selector} option:nth-child({index + 1})")

    def pdf(self):
        return base64.b64decode(self.driver.print_page())

    def downloaded(self, selector):
        """The name and text of the SVG file that a click saves."""
        self.click(selector)
        (path,) = self._until(
            lambda: [each for each in self.folder.glob("*.svg") if each.read_bytes().endswith(b"svg>")]
        )
        text = path.read_text(encoding="utf-8")
        path.unlink()
        return path.name, text

    def _until(self, found):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.driver, 120, 0.05).until(lambda _: found())
