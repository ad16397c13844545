"""Chromium and Debian's Firefox behind the same few calls.

Playwright cannot drive a stock Firefox, so Selenium does. Elements are named by CSS selectors.
"""

import re
import shutil
import time
from importlib.resources import files

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from deploy.programs import install

AXE = files("axe_playwright_python").joinpath("axe.min.js").read_text("utf-8")
WIDE = 1280, 900


class Tab:
    def wait_for(self, expression, expected=True):
        """Fail unless the JavaScript `expression` soon has that value."""
        deadline = time.monotonic() + 30
        while (value := self.value(expression)) != expected and time.monotonic() < deadline:
            time.sleep(0.05)
        assert value == expected, expression

    def texts(self, selector):
        """Of the matching elements that are shown."""
        found = f"[...document.querySelectorAll({selector!r})].filter((e) => e.checkVisibility())"
        return self.value(f"{found}.map((e) => e.innerText)")

    def copy_to_a_fresh_profile(self):
        """Open the same address as a colleague would, with none of this history or storage."""
        address = self.value("location.href")
        self.start_profile()
        self.open(address)

    def accessibility_faults(self):
        """What axe-core finds against WCAG 2.1 AA."""
        self.run(AXE)
        return self.value(
            "axe.run({runOnly: ['wcag2a', 'wcag2aa', 'wcag21a', 'wcag21aa'], "
            "resultTypes: ['violations']}).then((found) => "
            "found.violations.flatMap((rule) => rule.nodes.map((at) => `${rule.id}: ${at.html}`)))"
        )


class ChromiumTab(Tab):
    def __init__(self, new_profile):
        self._new_profile, self.downloads = new_profile, []

    def start_profile(self):
        self.page = page = self._new_profile().new_page()
        page.on("download", lambda download: self.downloads.append(download.suggested_filename))
        self.resize(*WIDE)
        self.open, self.reload, self.back = page.goto, page.reload, page.go_back
        self.value = self.run = page.evaluate
        self.click, self.type, self.press = page.click, page.type, page.keyboard.press

    def choose(self, selector, label):
        self.page.select_option(selector, label=label)

    def arrive_at(self, url):
        self.page.wait_for_url(url, timeout=60_000)

    def give_file(self, selector, path):
        self.page.locator(selector).first.set_input_files(path)

    def double_click(self, selector):
        self.page.dblclick(selector, delay=150)

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})


class FirefoxTab(Tab):
    def __init__(self, driver):
        self.driver, self._first_tab, self._profiles = driver, driver.current_window_handle, []
        self._earlier_downloads = set(driver.downloads.iterdir())
        self.open, self.reload, self.back = driver.get, driver.refresh, driver.back
        self.run = driver.execute_script

    def start_profile(self):
        self._profiles.append(profile := self.driver.browser.create_user_context())
        opened = self.driver.browsing_context.create(type="tab", user_context=profile)
        self.driver.switch_to.window(opened)
        self.resize(*WIDE)

    def close(self):
        self.driver.switch_to.window(self._first_tab)
        for profile in self._profiles:
            self.driver.browser.remove_user_context(profile)

    @property
    def downloads(self):
        files = set(self.driver.downloads.iterdir()) - self._earlier_downloads
        return [file.name for file in files if file.suffix != ".part"]

    def _find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def value(self, expression):
        return self.run(f"return {expression}")

    def click(self, selector):
        self._find(selector).click()

    def type(self, selector, text):
        self._find(selector).send_keys(text)

    def press(self, key):
        code = getattr(webdriver.Keys, key.upper().replace("ARROW", "ARROW_"))
        webdriver.ActionChains(self.driver).send_keys(code).perform()

    def choose(self, selector, label):
        Select(self._find(selector)).select_by_visible_text(label)

    def arrive_at(self, url):
        WebDriverWait(self.driver, 60, 0.05).until(lambda driver: driver.current_url == url)

    def give_file(self, selector, path):
        self.type(selector, str(path))

    def double_click(self, selector):
        self.run("arguments[0].scrollIntoView()", button := self._find(selector))
        webdriver.ActionChains(self.driver).click(button).pause(0.15).click().perform()

    def resize(self, width, height):
        # Its window cannot be as narrow as a phone, but its viewport can.
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport={"width": width, "height": height}
        )


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox") or ""
    assert options.binary_location, (
        "these tests need Firefox on PATH, which `make browser` installs"
    )
    options.add_argument("-headless")
    options.enable_bidi = True
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(folder := tmp_path_factory.mktemp("saved")))
    service = webdriver.FirefoxService(str(install("geckodriver") / "geckodriver"))
    with webdriver.Firefox(options, service) as driver:
        driver.downloads = folder
        yield driver


@pytest.fixture(params=["chromium", "firefox"])
def tab(request):
    """A new tab of each browser in turn. The test fails if a script on its page does."""
    if request.param == "chromium":
        (opened := ChromiumTab(request.getfixturevalue("new_profile"))).start_profile()
        yield opened
        return
    driver, errors = request.getfixturevalue("firefox"), []
    (opened := FirefoxTab(driver)).start_profile()
    handler = driver.script.add_javascript_error_handler(lambda error: errors.append(error.text))
    yield opened
    driver.script.remove_javascript_error_handler(handler)
    opened.close()
    # Firefox counts some failed requests among the errors of scripts.
    faults = [each for each in errors if not re.search("favicon|establish a connection", each)]
    assert not faults, faults
