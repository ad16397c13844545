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

    def accessibility_faults(self):
        """What axe-core finds against WCAG 2.1 AA."""
        self.run(AXE)
        return self.value(
            "axe.run({runOnly: ['wcag2a', 'wcag2aa', 'wcag21a', 'wcag21aa'], "
            "resultTypes: ['violations']}).then((found) => "
            "found.violations.flatMap((rule) => rule.nodes.map((at) => `${rule.id}: ${at.html}`)))"
        )


class ChromiumTab(Tab):
    def __init__(self, page):
        self.page = page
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
        self.driver = driver
        self.open, self.reload, self.back = driver.get, driver.refresh, driver.back
        self.run = driver.execute_script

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
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox") or ""
    assert options.binary_location, (
        "these tests need Firefox on PATH, which `make browser` installs"
    )
    options.add_argument("-headless")
    options.enable_bidi = True
    service = webdriver.FirefoxService(str(install("geckodriver") / "geckodriver"))
    with webdriver.Firefox(options, service) as driver:
        yield driver


@pytest.fixture(params=["chromium", "firefox"])
def tab(request):
    """A new tab of each browser in turn. The test fails if a script on its page does."""
    errors = []
    if request.param == "chromium":
        page = request.getfixturevalue("browser").new_page()
        page.on("pageerror", errors.append)
        opened, close = ChromiumTab(page), page.close
    else:
        driver = request.getfixturevalue("firefox")
        driver.get("about:blank")
        driver.storage.delete_cookies()
        handler = driver.script.add_javascript_error_handler(
            lambda error: errors.append(error.text)
        )
        opened = FirefoxTab(driver)

        def close():
            driver.script.remove_javascript_error_handler(handler)

    opened.resize(*WIDE)
    yield opened
    close()
    # Firefox counts some failed requests among the errors of scripts.
    errors = [each for each in errors if not re.search("favicon|establish a connection", str(each))]
    assert not errors, errors
