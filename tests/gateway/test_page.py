"""The web page, in Chromium."""

import random
import re
import zipfile
from typing import get_args

import numpy as np
import pytest
from playwright.sync_api import expect

from conceptviews_shared.messages.scaling import ScaleName
from conceptviews_shared.storage.job_records import JobRecords

pytestmark = pytest.mark.xdist_group("web page")
expect.set_options(timeout=120_000)
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def visit(browser):
    """Opens a gateway's page. The test fails on a script error or a request to anywhere else."""
    context, problems, origins = browser.new_context(), [], []
    context.set_default_timeout(120_000)
    context.on("weberror", lambda error: problems.append(error.error))
    context.on("console", lambda line: "Security Policy" in line.text and problems.append(line))
    context.on(
        "request", lambda sent: sent.url.startswith(tuple(origins)) or problems.append(sent.url)
    )

    def open_page(gateway, path="/"):
        origins.append(gateway.url)
        page = context.new_page()
        page.goto(gateway.url + path)
        return page

    yield open_page
    context.close()
    assert problems == []


def choose(page, box, button, paths):
    with page.expect_file_chooser() as chooser:
        page.locator(f"fieldset[name={box}]").get_by_role("button", name=button).click()
    chooser.value.set_files(paths)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_view_and_knowledge_become_a_report(real_gateway, visit, tmp_path):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(3, 4))
    labels = np.arange(30) % 3
    activations = weights[labels] + rng.normal(size=(30, 4)) / 10
    classes = ["apple", "lime", "plum"]
    np.savez(tmp_path / "net", activations=activations, weights=weights, classes=classes)
    (tmp_path / "colours.csv").write_text("class,green,round\napple,1,1\nlime,1,0\nplum,0,1\n")

    page = visit(real_gateway)
    choose(page, "views", "Choose files", tmp_path / "net.npz")
    choose(page, "knowledge", "Choose files", tmp_path / "colours.csv")
    page.get_by_text("Options").click()
    expect(page.get_by_label("Scale").locator("option")).to_have_text(
        ["auto", *get_args(ScaleName)]
    )
    page.get_by_label("Scale").select_option("dichotomic")
    page.get_by_label("Classes to zoom in on").fill("lime\n")
    click(page, "Analyse")
    expect(page.locator("#job .state")).to_have_text(re.compile("succeeded|failed"))
    expect(page.locator("#job .problem")).to_have_text("")
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Open the report").click()
    expect(popup.value.get_by_role("heading", name="Findings")).to_be_visible()
    popup.value.locator("#theme").click()  # Its own scripts run in the sandbox.
    expect(popup.value.locator("html")).to_have_attribute("data-theme", "dark")


def test_a_model_and_a_folder_of_images_arrive_whole(gateway, visit, tmp_path):
    images = {"äpfel/1.png": random.Random(0).randbytes(5_000_000), "b/c/2.png": b"2", "b/0": b""}
    images |= {f"many/{n}.png": b"%d" % n for n in range(40)}
    for name, content in {**images, ".git/config": b"private"}.items():
        (tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "images" / name).write_bytes(content)
    (tmp_path / "net.keras").write_bytes(b"a model")
    gateway.coordinator.close()  # The job is only looked at.

    page = visit(gateway)
    choose(page, "models", "Choose files", tmp_path / "net.keras")
    page.get_by_label("Published models").fill("keras:ResNet50")
    click(page, "Analyse")
    expect(page.get_by_role("alert")).to_have_text("A model needs data to run on.")
    choose(page, "data", "Choose a folder", tmp_path / "images")
    expect(page.get_by_text("43 files, 5.0 MB")).to_be_visible()
    page.get_by_text("Options").click()
    page.get_by_label("Pixel range").fill("0..1")
    click(page, "Analyse")
    expect(page.locator("#job h2")).to_have_text("net.keras, keras:ResNet50, images")

    job = JobRecords(gateway.store).load(page.url.partition("#")[2]).job
    assert gateway.store.get_bytes(job.models[0].source.artifact) == b"a model"
    assert job.models[0].preprocessing.pixel_range == (0, 1)
    assert job.data.folder
    with zipfile.ZipFile(gateway.store.path(job.data.artifact)) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == images


def test_a_dropped_folder_is_the_same_upload_as_a_chosen_one(gateway, visit, tmp_path):
    for name in ("a/1.png", "a/2.png", "b/1.png"):
        (tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "images" / name).write_text(name)
    gateway.coordinator.close()
    page = visit(gateway)
    choose(page, "models", "Choose a folder", tmp_path / "images")
    box = page.locator("fieldset[name=data]").bounding_box()
    files = {"items": [], "files": [str(tmp_path / "images")], "dragOperationsMask": 1}
    devtools = page.context.new_cdp_session(page)
    for event in ("dragEnter", "dragOver", "drop"):
        drag = {"type": event, "x": box["x"] + 30, "y": box["y"] + 30, "data": files}
        devtools.send("Input.dispatchDragEvent", drag)
    expect(page.get_by_text("3 files, 21 bytes")).to_have_count(2)
    click(page, "Analyse")
    expect(page.locator("#job")).to_be_visible()
    job = JobRecords(gateway.store).load(page.url.partition("#")[2]).job
    assert job.data == job.models[0].source


def test_a_job_is_watched_through_a_restart_cancelled_and_deleted(gateway, visit, gate):
    failed = {"kind": "analyze", "views": [gateway.upload(f"refuse {MARKUP}", MARKUP)]}
    gateway.http.post("/v1/jobs", json=failed)
    page = visit(gateway, f"/#{gateway.submit('done', gate.order)}")
    expect(page.locator("#steps li.running progress")).to_have_js_property("value", 0.25)
    expect(page.locator("#steps summary")).to_have_text("1 of 2 steps done")

    gateway.stop()
    gateway.start()
    expect(page.locator("#steps li.succeeded")).to_contain_text("cached")
    click(page, "Cancel")
    expect(page.locator(".state")).to_have_text(["cancelled", "cancelled", "failed"])
    page.once("dialog", lambda dialog: dialog.accept())
    click(page, "Delete")
    expect(page.locator("#job")).to_be_hidden()

    expect(page.locator("#jobs li")).to_have_count(1)
    page.locator("#jobs a").click()
    expect(page.get_by_role("alert")).to_have_text(f"{MARKUP}: {MARKUP}")
    expect(page.locator("main img")).to_have_count(0)


def test_older_jobs_are_a_click_away(gateway, visit):
    gateway.coordinator.close()
    for _ in range(21):
        gateway.submit("content")
    page = visit(gateway)
    expect(page.locator("#jobs li")).to_have_count(20)
    click(page, "Show older jobs")
    expect(page.locator("#jobs li")).to_have_count(21)


def test_the_token_is_asked_for_once_and_never_kept_where_scripts_see_it(start_gateway, visit):
    page = visit(start_gateway(api_token="s3cret-é"))
    page.get_by_label("token").fill("wrong")
    click(page, "Sign in")
    expect(page.get_by_role("alert")).to_have_text("That is not this server's token.")
    page.get_by_label("token").fill("s3cret-é")
    click(page, "Sign in")
    expect(page.get_by_text("None yet")).to_be_visible()
    page.reload()
    expect(page.get_by_text("None yet")).to_be_visible()
    assert page.evaluate("document.cookie") == ""
    assert "s3cret" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    click(page, "Sign out")
    expect(page.get_by_label("token")).to_be_visible()


def test_a_report_cannot_use_the_api_with_its_readers_cookie(start_gateway, browser):
    gateway = start_gateway(api_token="s3cret")
    gateway.http.headers["Authorization"] = "Bearer s3cret"
    script = """<p></p><script>
        const tried = (method) => fetch(location.pathname.replace("/report", ""),
            {method, credentials: "include"}).then(() => "answered", () => "blocked");
        Promise.all(["GET", "DELETE"].map(tried)).then(
            (outcomes) => document.querySelector("p").append([origin, ...outcomes]));
    </script>"""
    job_id = gateway.ended(gateway.submit(script))["id"]
    with browser.new_context() as context:
        context.request.post(f"{gateway.url}/v1/session", headers=dict(gateway.http.headers))
        page = context.new_page()
        page.goto(f"{gateway.url}/v1/jobs/{job_id}/report")
        expect(page.locator("p")).to_have_text("null,blocked,blocked")
    assert gateway.coordinator.status(job_id).state == "succeeded"
