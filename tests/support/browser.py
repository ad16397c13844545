"""A real Chromium, in which any error of a page's script fails the test."""

import shutil

import pytest


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def new_profile(chromium):
    """Gives a function that starts a browser context with no cookies and no history."""
    contexts, errors = [], []

    def start(**options):
        contexts.append(context := chromium.new_context(**options))
        context.set_default_timeout(60_000)
        context.on("weberror", lambda raised: errors.append(raised.error))
        return context

    yield start
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def open_report(new_profile):
    """Opens a file, and fails the test if the page logs an error or asks the network."""
    problems = []
    context = new_profile(viewport={"width": 1280, "height": 900})

    def open_file(path):
        page = context.new_page()
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("request", lambda sent: sent.url.startswith("http") and problems.append(sent.url))
        page.goto(path.as_uri())
        return page

    yield open_file
    assert problems == []
