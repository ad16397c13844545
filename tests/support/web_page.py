"""The gateway's web page in Chromium, and what a user does on it."""

import pytest
from playwright.sync_api import expect

from conceptviews.registry import parse_job

expect.set_options(timeout=120_000)


@pytest.fixture(scope="session")
def openapi_document():
    """Every gateway has the same document, which takes a second to make."""
    return {}


def share_openapi(gateway, document):
    document.update(document or gateway.app.openapi())
    gateway.app.openapi = lambda: document


@pytest.fixture
def visit(new_profile, openapi_document):
    """Opens a gateway's page. The test fails on a request to anywhere else."""
    context, problems, origins = new_profile(), [], []
    context.on("console", lambda line: "Security Policy" in line.text and problems.append(line))
    context.on(
        "request", lambda sent: sent.url.startswith(tuple(origins)) or problems.append(sent.url)
    )

    def open_page(gateway, path="/", signed_in=True):
        share_openapi(gateway, openapi_document)
        origins.append(gateway.url)
        if signed_in:
            context.request.get(gateway.link)
        page = context.new_page()
        page.goto(gateway.url + path)
        if signed_in:
            page.locator("#kinds [value=analyze]").click()
        return page

    yield open_page
    assert problems == []


def choose(page, box, button, paths):
    with page.expect_file_chooser() as chooser:
        page.locator(f"[name='{box}'] > button", has_text=button).first.click()
    chooser.value.set_files(paths)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def drop(page, box, *paths):
    page.locator(f"[name={box}]").scroll_into_view_if_needed()
    corner = page.locator(f"[name={box}]").bounding_box()
    files = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    devtools = page.context.new_cdp_session(page)
    for event in ("dragEnter", "dragOver", "drop"):
        drag = {"type": event, "x": corner["x"] + 30, "y": corner["y"] + 30, "data": files}
        devtools.send("Input.dispatchDragEvent", drag)


def started(page, gateway):
    """Send the form, and return the job as the server has it."""
    before = page.url
    click(page, "Analyse")
    page.wait_for_url(lambda url: url != before)
    return parse_job(gateway.coordinator.request(page.url.partition("#")[2]))


def write_files(folder, files):
    """A name that ends in a slash is an empty folder."""
    for name, content in files.items():
        (folder / f"{name}x").parent.mkdir(parents=True, exist_ok=True)
        if not name.endswith("/"):
            (folder / name).write_bytes(content)
    return folder
