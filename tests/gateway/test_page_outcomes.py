"""What the web page says of real jobs, in Chromium and in Firefox. The tests share one server."""

import re
import shutil
import time
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from conceptviews import Client, wiring
from tests.support.extraction import colour_model
from tests.support.gateway import gateways
from tests.support.stack import eventually

pytestmark = pytest.mark.xdist_group("web page outcomes")
SHOWN = "document.querySelector({!r})?.checkVisibility() ?? false".format
TEXT = "document.querySelector({!r})?.innerText".format
SEND = "#new-job > .primary"


def write_colours(folder, count):
    """Reddish, greenish and bluish images, no two of them alike."""
    random = np.random.default_rng(count)
    for channel, name in enumerate("abc"):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for at in range(count):
            colour = random.integers(0, 100, 3) + 150 * (np.arange(3) == channel)
            Image.new("RGB", (8, 8), tuple(colour)).save(folder / name / f"{at}.png")
    return folder


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The good model names every colour. The bad one misses green, and the shifted one all."""
    folder = tmp_path_factory.mktemp("outcomes")
    data = write_colours(folder / "data", 40)
    good = colour_model(folder / "good.onnx")
    bad = colour_model(folder / "bad.onnx", weights=[[1, 1, 0], [0, 0.5, 0], [0, 0, 1]])
    (folder / "packed").mkdir()
    shifted = colour_model(folder / "packed" / "shifted.onnx", weights=np.roll(np.eye(3), 1, 0))
    misfed = {"source": good, "preprocessing": {"mean": [-900, 0, 0]}}
    jobs = {
        "misfed": {"kind": "analyze", "models": [misfed], "heat_maps": 0},
        "regressed": {"kind": "diff", "models": [good, bad]},
        "kept": {"kind": "repair", "model": good},
        "changed": {"kind": "repair", "model": shifted},
        "changed_folder": {"kind": "repair", "model": shifted.parent},
    }
    with gateways(folder / "server", wiring.STEP_MODULE) as start:
        client = Client((gateway := start()).url)
        ids = {
            name: client.submit(job | {"data": data}, progress=False) for name, job in jobs.items()
        }
        for job_id in ids.values():
            client.wait(job_id, progress=False)
        yield SimpleNamespace(gateway=gateway, client=client, folder=folder, **ids)


@pytest.fixture
def show(served, tab):
    def open_job(job_id):
        tab.open(f"{served.gateway.link}#{job_id}")
        tab.wait_for(SHOWN("#given"))

    return open_job


def sent(tab, served):
    """Send the form, and return the result of its job."""
    before = tab.value("location.hash")
    tab.click(SEND)
    tab.wait_for(f"location.hash !== {before!r}")
    return served.client.wait(tab.value("location.hash")[1:], progress=False)


def test_a_regression_is_marked_on_its_job_and_in_the_list(served, show, tab):
    show(served.regressed)
    assert tab.texts("#job h2") == ["good.onnx → bad.onnx"]
    assert tab.texts("#job .state")[0].startswith("regression")
    assert tab.texts("[role=alert]") == []
    listed = f"#jobs a[href='#{served.regressed}'] .state"
    tab.wait_for(TEXT(listed), tab.texts("#job .state")[0])


def test_compare_as_new_stays_new_when_the_old_model_is_chosen_later(served, show, tab):
    show(served.regressed)
    tab.click("[aria-label='Compare as new: bad.onnx']")
    tab.give_file("[name=old] > input", served.folder / "good.onnx")
    tab.wait_for(TEXT("[name=old] li .name"), "good.onnx")
    assert sent(tab, served)["changes"]["verdict"] == "regressed"

    tab.wait_for(SHOWN("#again"))
    tab.click("#again")
    tab.click(".swap button")
    assert tab.texts(".picker > ul > li > div .name")[:2] == ["bad.onnx", "good.onnx"]
    assert sent(tab, served)["changes"]["verdict"] == "no regression"


def test_a_model_may_be_the_old_version_of_a_view_file(served, show, tab):
    served.client.save(served.misfed, out := served.folder / "misfed")
    show(served.regressed)
    tab.click("[aria-label='Compare as old: good.onnx']")
    tab.give_file("[name=new] > input", out / "good" / "view.npz")
    tab.wait_for(TEXT("[name=new] li .name"), "view.npz")
    assert sent(tab, served)["changes"]["verdict"] == "regressed"


def test_warnings_come_first_and_name_the_forms_fields(served, show, tab):
    show(served.misfed)
    assert tab.texts("#job h2") == ["good.onnx, data · Mean: -900, 0, 0 · Heat maps: 0"]
    (warnings,) = tab.texts("#warnings:has(#again):has(~ #finding)")
    assert "Try “Pixel range” " in warnings
    assert "--" not in warnings
    assert "warning" in tab.texts("#job .state.warned")[0]
    assert "Try --pixel-range " in str(served.client.wait(served.misfed, progress=False))


def test_a_repair_that_kept_the_old_head_says_so_and_offers_no_model(served, show, tab):
    show(served.kept)
    assert tab.texts("#job .state") == ["not repaired"]
    assert "The old head is kept" in tab.texts("#finding")[0]
    assert "repaired.onnx" not in tab.value("document.querySelector('#job').textContent")


@pytest.mark.parametrize("job", ["changed", "changed_folder"])
def test_a_repaired_model_can_be_downloaded_and_compared_with_the_original(served, show, tab, job):
    show(getattr(served, job))
    assert re.fullmatch(r"Download repaired.*\.onnx", *tab.texts("#repaired a"))
    tab.click("#repaired button")
    tab.wait_for(SHOWN("[name=new] li"))
    assert tab.texts("[name=data] li") == []  # The head has seen the repair's own data.
    other = write_colours(served.folder / "other", 9)
    tab.give_file("[name=data] > input", shutil.make_archive(other, "zip", other))
    tab.wait_for(SHOWN("[name=data] li"))
    changes = sent(tab, served)["changes"]
    assert (changes["fixed"], changes["broken"]) == (27, 0)


def test_the_first_choice_audits_a_table_of_predictions(served, tab):
    rows = (f"{at % 2},{(at % 10) / 10},{'ab'[at % 3 == 0]}" for at in range(200))
    (table := served.folder / "scores.csv").write_text("\n".join(["truth,risk,site", *rows]))
    tab.open(served.gateway.link)
    tab.wait_for(TEXT(SEND), "Audit")
    tab.give_file("[name=predictions] > input", table)
    tab.click("#fields > div > details > summary")
    for field, text in {
        "columns.label": "truth",
        "columns.score": "risk",
        "threshold": "0.85",
    }.items():
        tab.type(f"[name='{field}']", text)
    assert sent(tab, served)["models"][0]["accuracy"] == 0.6


def test_a_link_to_a_file_downloads_it_once_after_signing_in(served, tab):
    tab.open(f"{served.gateway.url}/v1/jobs/{served.regressed}/files/changes.csv")
    tab.wait_for(SHOWN("#sign-in"))
    tab.type("[name=token]", served.gateway.token)
    tab.press("Enter")
    tab.wait_for(SHOWN("#finding"))
    eventually(lambda: tab.value("true") and tab.downloads)
    tab.run("dispatchEvent(new Event('jobs-changed'))")  # As every three seconds.
    time.sleep(0.5)
    assert (tab.value("location.search"), tab.downloads) == ("", ["changes.csv"])


def test_a_served_reports_address_keeps_its_state_inside_the_sandbox(served, tab):
    tab.open(served.gateway.link)
    tab.open(f"{served.gateway.url}/v1/jobs/{served.misfed}/report")
    tab.click("#m0-margins summary")
    tab.wait_for("location.hash.startsWith('#m0-margins?')")
    tab.reload()
    tab.wait_for("document.querySelector('#m0-margins details').open")
