"""The web page in Chromium and in Firefox, with an accessibility check."""

import os
import zipfile

import pytest

from conceptviews.registry import parse_job
from tests.support.stack import eventually
from tests.support.web_page import share_openapi, write_files

pytestmark = pytest.mark.xdist_group("web page")
SHOWN = "document.querySelector({!r})?.checkVisibility() ?? false".format
SEND, VIEW_FILES = "#new-job > .primary", "[name=views] > input"
# Firefox's driver cannot choose a folder, so this does what its dialog would.
CHOOSE_A_FOLDER = """{
    const input = document.querySelector("[name=data] > [webkitdirectory]");
    const files = Object.entries(%s).map(
        ([value, size]) => Object.defineProperty(
            new File(["x".repeat(size)], "image"), "webkitRelativePath", {value}));
    Object.defineProperty(input, "files", {value: files, configurable: true});
    input.dispatchEvent(new Event("change"));
}"""


@pytest.fixture
def serve(start_gateway, openapi_document):
    def start(**settings):
        share_openapi(gateway := start_gateway(**settings), openapi_document)
        gateway.http.headers["Authorization"] = "Bearer s3cret"
        return gateway

    return start


@pytest.fixture
def idle(serve, tab):
    """A gateway that runs no job, with its page open."""
    (gateway := serve()).coordinator.close()
    tab.open(gateway.link)
    tab.wait_for(SHOWN(SEND))
    tab.click("#kinds [value=analyze]")
    return gateway


def jobs_of(gateway, count):
    """The newest first, once there are that many."""
    eventually(lambda: len(gateway.coordinator.jobs(None, 9).jobs) >= count, seconds=60)
    listed = gateway.coordinator.jobs(None, 9).jobs
    return [parse_job(gateway.coordinator.request(job.id)) for job in listed]


def alert_of(tab):
    return eventually(lambda: tab.texts("[role=alert]"), seconds=60)[0]


def sign_in(tab):
    tab.wait_for(SHOWN("#sign-in"))
    tab.type("[name=token]", "s3cret")
    tab.press("Enter")


def test_a_job_is_sent_again_from_an_accessible_page_on_a_phone(serve, tab):
    gateway = serve(api_token="s3cret")
    first = gateway.http.post("/v1/jobs", json=gateway.job("content") | {"seed": 5}).json()["id"]
    gateway.ended(first)
    tab.resize(375, 700)
    tab.open(f"{gateway.url}/#{first}")
    tab.wait_for(SHOWN("#sign-in"))
    assert tab.accessibility_faults() == []
    sign_in(tab)

    tab.wait_for(SHOWN("#again"))
    assert tab.texts("#given dt") == ["View files", "Seed"]
    tab.click("#again")
    tab.type("[name=models] > .typed input", "keras:VGG16")
    tab.press("Enter")
    tab.run("for (const each of document.querySelectorAll('details')) each.open = true")
    assert tab.accessibility_faults() == []
    assert tab.value("document.documentElement.scrollWidth <= innerWidth")

    tab.click("[aria-label='Remove keras:VGG16']")
    tab.run("document.querySelector('[name=seed]').value = ''")
    tab.click(SEND)
    again, before = jobs_of(gateway, 2)
    assert again == before.model_copy(update={"seed": 0})
    tab.click("#theme")
    assert tab.accessibility_faults() == []


def test_a_comparison_and_a_repair_start_from_a_finished_job(serve, tab):
    gateway = serve()
    fields = gateway.job("the old", "the new") | {"labels": gateway.upload("table"), "seed": 3}
    first = gateway.ended(gateway.http.post("/v1/jobs", json=fields).json()["id"])["id"]
    gateway.coordinator.close()
    tab.open(f"{gateway.link}#{first}")
    tab.wait_for(SHOWN("#follow-ups"))
    for choice in ("new: view0", "old: view0", "new: view1"):
        tab.click(f"[aria-label='Compare as {choice}']")
    tab.click(SEND)
    assert jobs_of(gateway, 2)[0] == parse_job(fields | {"kind": "diff"})

    tab.wait_for("document.querySelector('#about').innerText.startsWith('comparison')")
    tab.back()
    tab.wait_for(SHOWN("#follow-ups"))
    tab.click("[aria-label='Repair: view1']")
    tab.click(SEND)
    view = fields.pop("views")[1]
    assert jobs_of(gateway, 3)[0] == parse_job(fields | {"kind": "repair", "view": view})


def test_the_compare_form_shows_its_closed_options_and_drops_an_earlier_jobs_labels(serve, tab):
    gateway = serve()
    with_labels = gateway.job("first") | {"labels": gateway.upload("table", "labels.csv")}
    first = gateway.http.post("/v1/jobs", json=with_labels).json()["id"]
    second = gateway.ended(gateway.submit("second", "third"))["id"]
    gateway.ended(first)
    gateway.coordinator.close()
    tab.open(f"{gateway.link}#{first}")
    tab.wait_for(SHOWN("#follow-ups"))
    tab.click("[aria-label='Compare as old: view0']")
    assert tab.texts("#new-job .set") == ["Labels: labels.csv"]
    tab.run(f"location.hash = {second!r}")
    tab.wait_for(SHOWN("[aria-label='Compare as new: view1']"))
    tab.click("[aria-label='Compare as new: view1']")
    assert "".join(tab.texts("#new-job .set")) == ""
    tab.click(SEND)
    assert jobs_of(gateway, 3)[0].labels is None


def test_a_model_keeps_its_options_when_its_file_is_replaced(idle, tab, tmp_path):
    write_files(tmp_path, {"first.onnx": b"1", "second.onnx": b"2", "names.txt": b"a"})
    tab.give_file("[name=models] > input", tmp_path / "first.onnx")
    tab.give_file("[name=data] > input", tmp_path / "names.txt")
    tab.click("[name=models] summary")
    tab.type("[name='models.preprocessing.mean']", "0.5")
    tab.give_file("[name='models.classes'] > input", tmp_path / "names.txt")
    tab.click("[aria-label='Remove first.onnx']")
    tab.give_file("[name=models] > input", tmp_path / "second.onnx")
    tab.wait_for(SHOWN("[aria-label='Remove second.onnx']"))
    assert tab.texts("[name=models] .set") == ["Class names: names.txt · Mean: 0.5"]
    tab.click(SEND)
    (model,) = jobs_of(idle, 1)[0].models
    assert (model.source.name, model.classes.name) == ("second.onnx", "names.txt")
    assert model.preprocessing.mean == (0.5,)


def test_the_form_offers_only_what_works_and_says_what_it_replaces(idle, tab, tmp_path):
    assert tab.texts("[name=data] .typed") == []  # This server has no bucket.
    assert "safetensors" not in tab.texts("[name=models] > small")[0]
    write_files(tmp_path, {"model.safetensors": b"1"})
    tab.give_file("[name=models] > input", tmp_path / "model.safetensors")
    assert "Choose its whole folder, with config.json" in alert_of(tab)

    for name in ("cats", "dogs"):
        tab.run(CHOOSE_A_FOLDER % {f"{name}/1.png": 1})
    assert tab.texts("[name=data] [role=status]")[0].startswith("This replaces cats.")
    tab.click("[name=data] [role=status] button")
    assert tab.texts("[name=data] li .name") == ["cats, dogs"]


def test_a_double_click_starts_one_job_with_its_folder_and_options(idle, tab, tmp_path):
    (model := tmp_path / "net.onnx").write_bytes(b"a model")
    tab.give_file("[name=models] > input", model)
    tab.run(CHOOSE_A_FOLDER % {"images/äpfel/1.png": 1, "images/b/2.png": 5_000_000})
    tab.wait_for(SHOWN("[name=data] li"))
    tab.click("[name=models] summary")
    tab.type("[name='models.preprocessing.mean']", "0.5")
    tab.double_click(SEND)
    tab.wait_for(SHOWN("#job"))
    (job,) = jobs_of(idle, 1)
    assert (job.models[0].preprocessing.mean, tab.texts("[role=alert]")) == ((0.5,), [])
    with zipfile.ZipFile(idle.store.path(job.data.artifact)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    assert files == {"äpfel/1.png": b"x", "b/2.png": b"x" * 5_000_000}


def test_a_file_that_changed_on_disk_is_never_sent_as_it_was(idle, tab, tmp_path):
    (file := tmp_path / "net.npz").write_bytes(b"first")
    for time, later in enumerate([b"a longer second", b"3rd"]):
        tab.give_file(VIEW_FILES, file)
        tab.wait_for(SHOWN("[name=views] li"))
        file.write_bytes(later)
        os.utime(file, (time, time))
        tab.click(SEND)
        assert alert_of(tab).startswith("net.npz has changed on disk")
        tab.click("[aria-label='Remove net.npz']")
    tab.give_file(VIEW_FILES, file)
    tab.click(SEND)
    assert idle.store.get_bytes(jobs_of(idle, 1)[0].views[0].artifact) == later
    tab.wait_for(SHOWN("[name=views] li"), False)  # So the next job cannot take it unseen.


def test_links_lead_through_the_sign_in_and_failures_are_told(serve, tab):
    gateway = serve(api_token="s3cret")
    job_id = gateway.ended(gateway.submit("the report"))["id"]
    tab.open(link := f"{gateway.url}/v1/jobs/{job_id}/report#slices")
    sign_in(tab)
    tab.arrive_at(link)
    tab.wait_for("document.body.innerText", "the report")

    tab.open(f"{gateway.url}/#no-such-job")
    assert alert_of(tab).startswith("This server has no such job.")
    tab.run("location.hash = ''")
    tab.wait_for(SHOWN("#no-job"), False)
    gateway.stop()
    tab.click("#sign-out")
    assert alert_of(tab) == "You are still signed in. The server cannot be reached."
