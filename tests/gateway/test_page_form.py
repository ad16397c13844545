"""The web page's form, in Chromium. Its jobs are only looked at, and never run."""

import random
import zipfile

import pytest
from playwright.sync_api import expect

from conceptviews.registry import parse_job
from tests.support.web_page import choose, click, drop, started, write_files

pytestmark = pytest.mark.xdist_group("web page")
MODEL_OPTIONS = "Preprocessing, layer and class names"


@pytest.fixture
def page(gateway, visit):
    gateway.coordinator.close()
    return visit(gateway)


@pytest.fixture
def file(tmp_path):
    return write_files(tmp_path, {"net.onnx": b"first"}) / "net.onnx"


def unpacked(gateway, upload):
    assert upload.folder
    with zipfile.ZipFile(gateway.store.path(upload.artifact)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_model_and_a_folder_of_images_arrive_whole(gateway, page, file, tmp_path):
    images = {"äpfel/1.png": random.Random(0).randbytes(5_000_000), "b/c/2.png": b"2", "b/0": b""}
    images |= {f"many/{n}.png": b"%d" % n for n in range(40)}
    write_files(tmp_path / "images", {**images, ".git/config": b"private", "none/.keep": b""})

    choose(page, "models", "Choose files", file)
    page.get_by_label("Published model").fill("keras:ResNet50")
    click(page, "Analyse")
    expect(page.get_by_role("alert")).to_have_text("A model needs data to run on")
    choose(page, "data", "Choose a folder", tmp_path / "images")
    expect(page.get_by_text("43 files, 1 empty folder, 5.0 MB")).to_be_visible()
    job = started(page, gateway)

    expect(page.locator("#job h2")).to_have_text("net.onnx, keras:ResNet50, images")
    assert gateway.store.get_bytes(job.models[0].source.artifact) == b"first"
    assert unpacked(gateway, job.data) == images | {"none/": b""}


def test_dropped_class_folders_are_one_data_set_with_its_empty_classes(gateway, page, tmp_path):
    files = {"a/1.png": b"1", "a/2.png": b"2", "b/": b"", "c/1.png": b"3"}
    images = write_files(tmp_path / "images", files)
    drop(page, "models", images)
    drop(page, "data", images / "c", images / "b", images / "a")
    expect(page.get_by_text("3 files, 1 empty folder, 3 bytes")).to_have_count(2)
    job = started(page, gateway)
    assert unpacked(gateway, job.data) == files
    assert job.data.artifact == job.models[0].source.artifact


def test_each_model_has_its_own_options_and_a_mistake_is_shown_at_its_field(gateway, page, file):
    choose(page, "models", "Choose files", file)
    page.get_by_label("Published model").fill("keras:VGG16")
    page.keyboard.press("Enter")
    choose(page, "data", "Choose a file", file)
    first, second = page.locator("[name=models] > ul > li").all()
    first.get_by_text(MODEL_OPTIONS).click()
    choose(page, "models.classes", "Choose a file", file)
    first.get_by_label("Mean").fill("0.5, 0.4, 0.3")
    first.get_by_label("Name in the report").fill("mine")
    first.get_by_role("button", name="Use these for every model").click()
    second.get_by_text(MODEL_OPTIONS).click()
    second.get_by_label("Image size").fill("large")
    second.get_by_text(MODEL_OPTIONS).click()
    click(page, "Analyse")
    mistake = "Image size of keras:VGG16: this should be a whole number, not 'large'"
    expect(page.get_by_role("alert")).to_have_text(mistake)
    expect(second.get_by_label("Image size")).to_be_focused()
    assert list(gateway.store.entries("")) == []  # Nothing was uploaded in vain.

    second.get_by_label("Image size").fill("64x32")
    models = started(page, gateway).models
    assert [(m.name, m.preprocessing.size) for m in models] == [("mine", None), (None, (64, 32))]
    assert {(m.preprocessing.mean, m.classes.name) for m in models} == {
        ((0.5, 0.4, 0.3), file.name)
    }


def test_a_job_shows_its_options_and_runs_again_with_only_the_change(gateway, page):
    upload = gateway.upload("content", "net.onnx")
    feeding = {"pixel_range": [-1, 1], "std": [0.25], "channels": "bgr"}
    fields = {
        "kind": "analyze",
        "models": [{"source": upload, "preprocessing": feeding, "layer": "fc", "classes": upload}],
        "data": upload,
        "labels": upload,
        "seed": 7,
        "scaling": {"scale": "dichotomic", "object_threshold": "median", "class_threshold": 0.5},
        "explanation": {"pairs": [["cat", "hot dog"]], "rules": {"depth": 2}},
        "lattice": {"zoom": ["a, b", "c"]},
    }
    page.goto(f"{gateway.url}/#{gateway.http.post('/v1/jobs', json=fields).json()['id']}")
    for shown in ("Pixel range-1, 1", "Seed7", "Classes to tell apartcat vs hot dog"):
        expect(page.locator("#given")).to_contain_text(shown)
    expect(page.locator("#given")).not_to_contain_text("Solver")

    click(page, "Run again with changes")
    page.get_by_text("More inputs and options").click()
    page.get_by_label("Seed").fill("")
    assert started(page, gateway) == parse_job(fields | {"seed": 0})


def test_a_job_sent_again_after_a_lost_answer_is_one_job(gateway, page, file):
    choose(page, "views", "Choose files", file)
    page.route("**/v1/jobs", lambda route: (route.fetch(), route.abort()), times=1)
    click(page, "Analyse")
    expect(page.get_by_role("alert")).to_contain_text("though the server is there")
    click(page, "Analyse")
    expect(page.locator("#job")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert len(gateway.coordinator.jobs(None, 9).jobs) == 1
