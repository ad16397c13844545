import numpy as np
import pytest
from sklearn import metrics

from conceptviews import BadInput, View, analyze, audit, compare

TAGS = ["anger", "joy", "love", "fear"]


def tagged(seed, rows=1200, flaw=True):
    """With the flaw, the model misses "love" at site d."""
    random = np.random.default_rng(seed)
    has, site = random.random((rows, 4)) < 0.3, random.choice(list("abcd"), rows)
    margins = (2 * has - 1) * 1.5 + random.normal(size=has.shape)
    margins[site == "d", 2] -= 3 * flaw
    metadata = {"site": site, "age": random.integers(20, 80, rows)}
    return View(margins, np.eye(4), labels=has, classes=TAGS, metadata=metadata, name="tagger")


def test_a_slice_says_which_label_it_is_about_and_allows_for_all_labels():
    found = audit(view := tagged(0))
    first, own = found.slices[0], found.per_label["love"].slices[0]
    assert (first.label, first.conditions[0]) == ("love", "site is d")
    assert first.p_value == pytest.approx(4 * own.p_value)
    pair = view.labels, view.predictions
    assert found.metrics.micro_f1 == pytest.approx(metrics.f1_score(*pair, average="micro"))
    assert found.metrics.macro_f1 == pytest.approx(metrics.f1_score(*pair, average="macro"))
    assert found.summary.labels[0].name == "love"


@pytest.mark.usefixtures("empty_home")
def test_one_report_leads_with_the_worst_label_and_says_what_it_leaves_out(tmp_path):
    views = [tagged(0), tagged(0, flaw=False).replace(name="other")]
    analyze(view=views[0], out=tmp_path / "one", progress=False)
    report = (tmp_path / "one/report.html").read_text("utf-8")
    assert "The model does worst on “love”" in report
    assert "for lack of a single class for each row" in report
    models = analyze(view=views, progress=False).result["models"]
    assert (models[0]["slices"][0]["label"], models[1]["slices"]) == ("love", [])


def test_what_needs_one_class_a_row_refuses_several_labels():
    with pytest.raises(BadInput, match="per_label"):
        compare(tagged(0), tagged(0))
