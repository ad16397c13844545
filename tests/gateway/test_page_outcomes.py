"""What the web page says of real jobs, in Chromium and in Firefox. The tests share one server."""

import shutil
import time
from types import SimpleNamespace

import pytest

from conceptviews import Client, wiring
from tests.support.extraction import BLUE, GREEN, RED, colour_model, write_images
from tests.support.gateway import gateways
from tests.support.stack import eventually

pytestmark = pytest.mark.xdist_group("web page outcomes")
SHOWN = "document.querySelector({!r})?.checkVisibility() ?? false".format
TEXT = "document.querySelector({!r})?.innerText".format
SEND = "#new-job > .primary"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The good model names every colour, and the bad one takes green for red."""
    folder = tmp_path_factory.mktemp("outcomes")
    data = write_images(folder / "data", {"a": RED, "b": GREEN, "c": BLUE}, count=30)
    good = colour_model(folder / "good.onnx")
    bad = colour_model(folder / "bad.onnx", weights=[[1, 1, 0], [0, 0.5, 0], [0, 0, 1]])
    misfed = {"source": good, "preprocessing": {"channels": "bgr"}}
    jobs = {
        "misfed": {"kind": "analyze", "models": [misfed], "heat_maps": 0},
        "regressed": {"kind": "diff", "models": [good, bad]},
        "kept": {"kind": "repair", "model": good},
        "changed": {"kind": "repair", "model": bad},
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
    assert tab.texts("#job h2") == ["good.onnx, data · Channel order: bgr · Heat maps: 0"]
    (warnings,) = tab.texts("#warnings:has(#again):has(~ #finding)")
    assert "“Channel order” rgb" in warnings
    assert "--" not in warnings
    assert "warning" in tab.texts("#job .state.warned")[0]
    assert "--channels rgb" in str(served.client.wait(served.misfed, progress=False))


def test_a_repair_shows_its_outcome_and_offers_only_a_changed_model(served, show, tab):
    show(served.kept)
    assert tab.texts("#job .state") == ["not repaired"]
    assert "The old head is kept" in tab.texts("#finding")[0]
    assert "repaired.onnx" not in tab.value("document.querySelector('#job').textContent")

    show(served.changed)
    tab.wait_for(TEXT("#repaired a"), "Download repaired.onnx")
    tab.click("#repaired button")
    assert tab.texts("[name=data] li") == []  # The head has seen the repair's own data.
    other = write_images(served.folder / "other", {"a": RED, "b": GREEN, "c": BLUE}, count=9)
    tab.give_file("[name=data] > input", shutil.make_archive(other, "zip", other))
    tab.wait_for(SHOWN("[name=data] li"))
    changes = sent(tab, served)["changes"]
    assert (changes["fixed"], changes["broken"]) == (9, 0)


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
