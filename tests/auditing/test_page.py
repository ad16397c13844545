"""The audit as part of `analyze`: its files, and its pages in two browsers."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from conceptviews import View, audit
from conceptviews.auditing.page.audit import present
from conceptviews_shared.pages.page import Chapter, opening_findings
from conceptviews_shared.pages.presentation import Subject
from tests.support.analyses import analyze, saved
from tests.support.audits import gaussian_view, with_shortcut
from tests.support.commands import conceptviews
from tests.support.either_browser import firefox, tab  # noqa: F401

pytestmark = pytest.mark.xdist_group("audit_in_browsers")

ODD = "<b>=c</b>"
VIEW, _ = with_shortcut(gaussian_view(1200, 80))
SITE = np.where(np.arange(1200) % 7 == 0, ODD, "a")
# An offset that the head cancels leaves no neuron ever negative, as after a ReLU.
VIEW = VIEW.replace(
    activations=VIEW.activations + 9,
    bias=-9 * VIEW.weights.sum(axis=1),
    labels=(VIEW.labels + ((SITE == ODD) & (np.arange(1200) % 3 == 0))) % 5,
    objects=tuple(f"{row}.png" for row in range(1200)),
    columns={"site": SITE},
    name="m",
)
WRONG = VIEW.predictions != VIEW.labels


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    VIEW.save(folder / "m.npz")
    (folder / "traits.csv").write_text("class,round\nc0,1\nc1,1\nc2,0\nc3,0\nc4,0\n")
    arguments = "--view", folder / "m.npz", "--knowledge", folder / "traits.csv"
    return folder / "out", analyze(folder / "out", *arguments)


def test_the_files_hold_what_the_function_gives(analysed):
    (out, result), found = analysed, audit(VIEW)
    members = pd.read_csv(out / "m/slices.csv").groupby("slice").object.agg(list)
    assert members.to_dict() == {s.id: [f"{row}.png" for row in s.members] for s in found.slices}
    slices = result["models"][0]["slices"]
    assert [each["conditions"] for each in slices] == [s.conditions for s in found.slices]
    assert [f"site is {ODD}"] in [each["conditions"] for each in slices]
    assert list(pd.read_csv(out / "m/suspect_labels.csv").object) == list(
        found.suspect_labels.object
    )


def test_a_confusion_within_a_slice_does_not_open_the_report_again(analysed):
    texts = [each["text"] for each in analysed[1]["findings"]]
    assert ["share a look" in text for text in texts if "for “c0”" in text] == [True]


def test_where_the_neurons_signs_say_nothing_the_features_symbols_lead(analysed, open_report):
    out, _ = analysed
    assert {"feature_rules.csv", "feature_classes.cxt", "rules.csv"} <= {
        path.name for path in (out / "m").iterdir()
    }
    order = (
        open_report(out / "report.html").locator("section").evaluate_all("s => s.map(e => e.id)")
    )
    assert order.index("m0-feature-lattice") < order.index("m0-view") < order.index("m0-lattice")


def test_a_reader_steps_from_a_slice_to_narrower_and_wider_concepts(analysed, tab):  # noqa: F811
    def stands_at(members):
        text = f"The model is wrong on {WRONG[members].sum():,} of these {members.sum():,} "
        tab.wait_for(f"document.querySelector('.explorer .lead').innerText.startsWith({text!r})")

    def step(text):
        buttons = "[...document.querySelectorAll('.explorer th button')]"
        tab.run(f"{buttons}.find((each) => each.innerText === {text!r}).click()")

    tab.open((analysed[0] / "report.html").as_uri())
    tab.click(".slice a.explore[href*='site']")
    stands_at(SITE == ODD)
    assert tab.texts(".explorer h3") == [f"site is {ODD}"]
    step("class is c2")
    stands_at((SITE == ODD) & (VIEW.labels == 2))
    assert tab.value("document.activeElement.closest('.explorer') !== null")
    step("class is c2")
    stands_at(VIEW.labels == 2)
    tab.back()
    stands_at((SITE == ODD) & (VIEW.labels == 2))
    tab.copy_to_a_fresh_profile()
    stands_at(members := (SITE == ODD) & (VIEW.labels == 2))
    assert tab.texts(".explorer .examples small")[0].startswith("labelled c2, predicted c")
    keep = "(file) => (file.text().then((text) => (window.saved = text)), 'blob:')"
    tab.run(f"URL.createObjectURL = {keep}; HTMLAnchorElement.prototype.click = () => 0; 0")
    tab.click(".explorer .download button")
    tab.wait_for("typeof window.saved", "string")
    saved_rows = pd.read_csv(io.StringIO(tab.value("window.saved")))
    assert list(saved_rows.object) == [f"{row}.png" for row in np.flatnonzero(members)]
    assert list(saved_rows.predicted) == [f"c{each}" for each in VIEW.predictions[members]]
    assert tab.accessibility_faults() == []
    tab.resize(375, 700)
    assert tab.value("document.documentElement.scrollWidth") <= 375


def test_without_labels_nothing_is_called_an_error(tmp_path):
    arrays = {"activations": VIEW.activations[:300], "weights": VIEW.weights}
    (model,) = analyze(tmp_path / "out", "--view", saved(tmp_path / "m.npz", arrays))["models"]
    assert (model["slices"], model["metrics"], model["suspect_labels"]) == ([], None, None)
    assert model["features"]["leading"]
    assert not (tmp_path / "out/m/suspect_labels.csv").exists()


def test_a_table_s_report_speaks_of_false_negatives_and_shows_the_rows(tmp_path, open_report):
    random = np.random.default_rng(0)
    sick, night = random.random(900) < 0.3, random.random(900) < 0.7
    wrong = random.random(900) < np.where(sick & night, 0.9, 0.05)
    answers = {"label": sick, "prediction": sick ^ wrong, "alarm": sick ^ wrong}
    table = pd.DataFrame(
        {name: np.where(is_sick, "sick", "fit") for name, is_sick in answers.items()}
    )
    table.assign(shift=np.where(night, ODD, "day")).to_csv(tmp_path / "t.csv", index=False)
    conceptviews("audit", "--predictions", tmp_path / "t.csv", "--out", out := tmp_path / "out")
    overview, cause, effect = json.loads((out / "result.json").read_text("utf-8"))["findings"][:3]
    assert f"{np.sum(wrong & sick)} false negatives" in overview["text"]
    assert cause["text"].startswith(f"Where shift is {ODD}, the model makes more false negatives")
    assert "repair" not in cause["advice"]
    assert effect["text"].endswith("Group s1 accounts for most of that.")
    page = open_report(out / "report.html")
    assert page.locator("#m0-s1 tbody td").all_inner_texts()[:3] == [
        "labelled sick, predicted fit",
        "fit",
        ODD,
    ]
    text = page.locator("main").inner_text()
    for said in ("Recall of “sick”", "“alarm”, since it restates", "each row as independent"):
        assert said in text


@pytest.mark.parametrize(
    ("table", "options", "told"),
    [
        ("adult", {"label": "income", "threshold": 0.3}, "marital is not Married-civ-spouse"),
        (
            "compas",
            {"label": "two_year_recid", "score": "decile_score", "threshold": 5},
            "race is African-American, the model makes more false positives",
        ),
    ],
)
def test_the_known_gaps_of_real_models_are_on_the_first_screen(reference, table, options, told):
    view = View.from_table(reference / f"real/{table}.csv", **options)
    sections = present(Subject(view, 0, 1), audit(view).summary).sections
    assert any(told in each.finding.text for each in opening_findings([Chapter(None, sections)]))


def findings_of(labels, wrong, **columns):
    view = View(logits=2 * np.eye(3)[(labels + wrong) % 3], labels=labels, metadata=columns)
    return present(Subject(view, 0, 1), audit(view).summary).sections[0].findings


def test_a_group_that_lies_within_one_class_is_told_with_that_label():
    random, labels = np.random.default_rng(0), np.arange(1800) % 3
    dress = (labels == 1) & (random.random(1800) < 0.5)
    first = findings_of(labels, random.random(1800) < np.where(dress, 0.6, 0.05), dress=dress)[0]
    assert f"of the {dress.sum()} rows labelled “1”, against" in first.text


def test_nobody_is_told_to_distrust_a_group_with_fewer_errors_than_the_rest():
    random, labels = np.random.default_rng(0), np.arange(6000) % 3
    dark = random.integers(2, size=6000)
    rates = np.array([[0.3, 0.3, 0.002], [0.3, 0.3, 0.06]])[dark, labels]
    advice = findings_of(labels, random.random(6000) < rates, dark=dark)[0].advice
    assert advice.startswith("The model still errs less on these rows")
