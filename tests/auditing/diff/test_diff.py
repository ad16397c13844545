"""What `diff` finds, and its verdict."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import Ridge

from conceptviews import BadInput, View, diff
from conceptviews.auditing.diff.matching import ridge
from tests.support.changes import (
    BREAKS,
    GROUPED,
    NOISES,
    OVERLAPPING,
    Clouds,
    best_f1,
    marked_in_both,
)


def small(seed=0, **sizes):
    return Clouds(seed, **{"objects": 1500, "width": 72, "classes": 5} | sizes)


def answering(wrong, name="view", classes=2, **more):
    """A view of predictions alone, which are wrong on the given rows."""
    labels, objects = np.arange(len(wrong)) % classes, [f"{row}.png" for row in range(len(wrong))]
    predictions = (labels + wrong) % classes
    return View(predictions=predictions, labels=labels, objects=objects, name=name, **more)


def rows(start, stop, size=2000):
    return (start <= np.arange(size)) & (np.arange(size) < stop)


@pytest.mark.parametrize("name", BREAKS)
def test_a_broken_group_is_found_though_accuracy_holds(name):
    planted = BREAKS[name](small())
    found = diff(planted.old, planted.new)
    assert found.p_value > 0.3
    assert found.regressed
    assert best_f1(found.slices, planted.broken) >= 0.8


@pytest.mark.parametrize("classes", [2, 5])
def test_a_new_shortcut_cannot_hide_behind_the_class_that_it_fixes(classes):
    clouds = small(classes=classes)
    broken, fixed = clouds.groups()[0], np.flatnonzero(clouds.labels == 0)[:70]
    x = clouds.marked(np.r_[broken, fixed], 8)
    old, new = clouds.mistaken(x, fixed), clouds.mistaken(x, broken, 0)
    assert best_f1(diff(clouds.view(old), clouds.view(new)).slices, broken) >= 0.8


def test_the_same_change_backwards_is_a_fixed_group():
    planted = marked_in_both(small())
    found = diff(planted.new, planted.old)
    assert [each.change for each in found.slices] == ["fixed"]
    assert best_f1(found.slices, planted.broken, "fixed") >= 0.8


@pytest.mark.parametrize("name", NOISES)
def test_noise_is_no_regression_and_forms_no_group(name):
    for clouds in (small(0, apart=OVERLAPPING), small(1, apart=OVERLAPPING)):
        found = diff(NOISES[name](clouds), NOISES[name](clouds))
        assert found.broken >= 10
        assert (found.regressed, list(found.slices)) == (False, [])


def test_without_labels_the_groups_are_those_of_disagreement():
    planted = marked_in_both(small())
    with pytest.warns(UserWarning, match="no labels"):
        found = diff(planted.old.replace(labels=None), planted.new.replace(labels=None))
    assert (found.verdict, found.regressed, found.broken) == ("no labels", False, None)
    assert best_f1(found.slices, planted.broken, "disagree") >= 0.8


def test_words_may_describe_a_group():
    texts = [f"{'a refund please' if row < 60 else 'a good day'} {row:04}" for row in range(2000)]
    found = diff(answering(rows(100, 160)), answering(rows(0, 60)), texts=texts)
    assert [(s.change, s.objects) for s in found.slices] == [("broke", 60)]
    (condition,) = found.slices[0].conditions
    assert "refund" in condition or "please" in condition


def test_the_counts_by_class_and_metadata_are_those_of_a_plain_table():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"old": random.random(600) < 0.2, "new": random.random(600) < 0.3})
    table["site"], table["label"] = random.choice(["x", "y"], 600), np.arange(600) % 3
    table["broken"], table["fixed"] = table.new & ~table.old, table.old & ~table.new
    old = answering(table.old.to_numpy(), classes=3, metadata=table[["site"]])
    found = diff(old, answering(table.new.to_numpy(), classes=3))

    parts = [table, *(part for by in ("label", "site") for _, part in table.groupby(by))]
    for check, part in zip(
        found.checks.query("by != 'precision'").itertuples(), parts, strict=True
    ):
        broken, fixed = part.broken.sum(), part.fixed.sum()
        assert (check.objects, check.broken, check.fixed) == (len(part), broken, fixed)
        assert check.new_accuracy == pytest.approx(1 - part.new.mean())
        assert check.p_value == pytest.approx(binomtest(broken, broken + fixed).pvalue)
    listed = found.to_pandas().groupby("change").object.agg(set).to_dict()
    assert listed == {k: {f"{r}.png" for r in table.index[table[k]]} for k in ("broken", "fixed")}


def test_a_class_or_a_metadata_value_alone_can_fail_the_check():
    odd, site = np.arange(2000) % 2 == 1, {"site": np.where(rows(0, 100), "east", "west")}
    found = diff(answering(rows(0, 40) & odd), answering(rows(0, 40) & ~odd))
    assert [check.condition for check in found.summary.failed] == [
        "class is 0",
        "predicted class is 1",
    ]
    found = diff(answering(rows(500, 512), metadata=site), answering(rows(0, 12)))
    assert [check.condition for check in found.summary.failed] == ["site is east"]


def test_many_classes_together_raise_few_false_alarms():
    def view(seed):
        return answering(np.random.default_rng(seed).random(3000) < 0.3, classes=60)

    found = diff(view(0), view(1))
    assert (found.checks.change_high < 0).any()
    assert not found.regressed


def test_the_detectable_drop_is_the_smallest_that_fails():
    old = answering(rows(0, 30))
    least = 30 + round(2000 * diff(old, old.replace(name="same")).detectable_drop)
    verdicts = [diff(old, answering(rows(0, n))).overall.regressed for n in (least - 1, least)]
    assert verdicts == [False, True]


def test_a_drop_counts_only_if_it_is_clearly_above_the_tolerance():
    old, new = answering(rows(0, 0)), answering(rows(0, 100))
    assert [diff(old, new, tolerance=t).regressed for t in (0.03, 0.05)] == [True, False]


def test_a_slice_is_held_to_the_tolerance_too():
    texts, old = ["blurred" if row < 400 else "sharp" for row in range(2000)], rows(1000, 1120)
    for tolerance, regressed in ((0.1, True), (0.3, False)):
        found = diff(answering(old), answering(rows(0, 120)), texts=texts, tolerance=tolerance)
        assert (found.slices[0].change, found.regressed) == ("broke", regressed)


@pytest.mark.parametrize("name", GROUPED)
def test_rows_that_are_not_independent_give_no_false_regression_and_hide_no_real_one(name):
    assert [diff(*GROUPED[name](seed)).regressed for seed in range(2)] == [False] * 2
    assert diff(*GROUPED[name](0, drop=0.5)).regressed


def test_a_drop_in_several_of_many_shops_does_not_pass_for_groups():
    shop = np.arange(3000) // 50
    old = np.random.default_rng(0).random(3000) < 0.1
    found = diff(answering(old, metadata={"shop": shop.astype(str)}), answering(old | (shop < 5)))
    assert {each.name for each in found.metadata if each.regressed} == set("01234")


def test_speakers_that_the_audit_takes_as_units_are_units_when_few_answers_change():
    random, speaker = np.random.default_rng(0), np.arange(1200) // 60
    old = random.random(1200) < np.linspace(0.05, 0.6, 20)[speaker]
    new = old ^ (random.random(1200) < 0.03)
    found = diff(answering(old, metadata={"speaker": speaker}), answering(new))
    assert "20 values of “speaker”" in found.unit


def test_a_fall_in_precision_fails_though_every_recall_is_within_the_tolerance():
    labels, objects = rows(0, 100, 10_000).astype(int), np.arange(10_000).astype(str)
    old, new = (
        View(predictions=rows(20, end, 10_000).astype(int), labels=labels, objects=objects)
        for end in (120, 220)
    )
    (failed,) = diff(old, new, tolerance=0.02).summary.failed
    assert (failed.by, failed.name, failed.broken) == ("precision", "1", 100)
    assert (failed.old_accuracy, failed.new_accuracy) == (0.8, 0.4)
    assert failed.interval[0] < -0.4 < failed.interval[1] < -0.2


@pytest.mark.filterwarnings("ignore:.*say little")
def test_the_same_precision_on_more_answers_is_rarely_called_a_fall():
    random, objects, p_values = np.random.default_rng(0), np.arange(400).astype(str), []
    for precision in np.repeat([0.05, 0.5, 0.95], 15):
        labels = ((random.random(400) < precision) & rows(0, 240, 400)).astype(int)
        old, new = (
            View(predictions=rows(0, end, 400).astype(int), labels=labels, objects=objects)
            for end in (200, 240)
        )
        p_values.append(diff(old, new).precision[-1].p_value)
    assert np.mean(np.array(p_values) <= 0.05) <= 0.05


def test_rows_with_a_missing_number_are_tested():
    age = {"age": np.where(rows(0, 14), np.nan, np.arange(2000) / 20)}
    found = diff(
        answering(rows(0, 2000) & (np.arange(2000) % 140 == 139), metadata=age),
        answering(rows(0, 14)),
    )
    assert [check.condition for check in found.summary.failed] == ["age is missing"]


def test_each_view_decides_at_its_own_threshold():
    scores = np.linspace(0.0025, 0.9975, 200)
    known = {"labels": (scores > 0.3).astype(int), "objects": scores.astype(str)}
    old, new = (View(probabilities=scores, threshold=at, **known) for at in (0.3, 0.4))
    changed = diff(old, new).to_pandas()
    assert (len(changed), set(changed.change)) == (20, {"broken"})
    assert changed.old_confidence.between(0.3, 0.4).all()


def test_a_table_s_new_answer_is_a_mistake_and_no_other_set_of_classes():
    known = {"labels": ["cat", "dog"] * 20, "objects": range(1, 41)}
    new = View(predictions=["cat", "unsure"] * 20, **known)
    found = diff(View(predictions=["cat", "dog"] * 20, **known), new)
    assert (found.regressed, found.moves[0].new, found.broken) == (True, "unsure", 20)


def test_a_slice_counts_every_answer_that_changes_to_its_class():
    texts, labels = ["blurred" if row < 90 else "sharp" for row in range(900)], np.arange(900) % 3
    answers = np.where(rows(0, 9, 900), 1, labels), np.where(rows(0, 90, 900), 3, labels)
    known = {"labels": labels, "classes": list("abcd"), "objects": range(1, 901)}
    found = diff(*(View(predictions=each, **known) for each in answers), texts=texts)
    assert (
        found.slices[0].mistaken_for == found.to_pandas().new.value_counts().to_dict() == {"d": 90}
    )


def test_too_few_objects_to_fail_draw_a_warning():
    with pytest.warns(UserWarning, match="no drop in accuracy could have failed"):
        diff(answering(rows(0, 0, size=4)), answering(rows(0, 4, size=4)))


@pytest.mark.parametrize("tolerance", [-0.1, 1, 5, float("nan")])
def test_the_tolerance_is_a_share(tolerance):
    with pytest.raises(BadInput, match="tolerance"):
        diff(answering(rows(0, 0)), answering(rows(0, 0)), tolerance=tolerance)


def test_a_feature_that_only_one_model_has_is_told_from_those_that_they_share():
    clouds = small(objects=600, width=24)
    turn = np.linalg.qr(clouds.random.normal(size=(24, 24)))[0]
    marked = np.arange(60)
    new = clouds.view(clouds.marked(marked, 12) @ turn, clouds.centres @ turn)
    found = diff(clouds.view(clouds.x), new)
    alone = found.features.query("status == 'only here'")
    assert set(alone.model) == {"new"}
    assert alone.share.max() <= 0.11
    assert (found.features.status == "shared").sum() >= 10


def test_narrow_layers_that_code_the_same_classes_differently_share_their_features():
    random, labels = np.random.default_rng(0), np.arange(1200) % 60

    def coded():
        codes = random.normal(size=(60, 12))
        x = codes[labels] + 0.01 * random.normal(size=(1200, 12))
        objects = [f"{row}.png" for row in range(1200)]
        return View(x, logits=np.eye(60)[labels], labels=labels, objects=objects)

    alike = diff(coded(), coded()).features.dropna(subset="counterpart")
    assert set(alike.status) - {"unclear"} == {"shared"}


@pytest.mark.parametrize("weak", [3, 8])
def test_a_drop_does_not_pass_because_only_its_own_shops_have_fixed_rows(weak):
    shop, random = np.arange(6000) // 100, np.random.default_rng(0)
    old = random.random(6000) < 0.15
    new = np.where(shop < weak, random.random(6000) < 0.6, old)
    found = diff(answering(old, metadata={"shop": shop.astype(str)}), answering(new))
    assert {each.name for each in found.metadata if each.regressed} == set(map(str, range(weak)))


def test_a_few_patients_that_change_as_wholes_in_both_ways_stay_units():
    case = np.arange(3000) // 50
    old, new = np.isin(case, [0, 1, 2]), np.isin(case, [3, 4, 5, 6])
    found = diff(answering(old, metadata={"case": case.astype(str)}), answering(new))
    assert not found.regressed


def test_unnamed_rows_in_another_order_are_refused_but_not_columns_with_other_values():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((400, 3)), columns=list("abc"))
    table = table.assign(label=np.arange(400) // 200, prediction=random.integers(2, size=400))
    with pytest.raises(BadInput, match="different orders, since the columns a, b"):
        diff(View.from_table(table), View.from_table(table.sort_values(["label", "a"])))
    other = table.assign(a=random.random(400), b=random.random(400))
    with pytest.warns(UserWarning):  # noqa: PT030  Of the order, and of the two columns.
        assert diff(View.from_table(table), View.from_table(other)).changed == 0


@pytest.mark.parametrize("shape", [(20, 50), (50, 20)])
def test_the_regression_that_recovers_features_is_scikit_learns_at_any_width(shape):
    random = np.random.default_rng(0)
    inputs, targets = random.normal(size=shape), random.normal(size=(shape[0], 3))
    peer = Ridge(alpha=0.05, fit_intercept=False).fit(inputs, targets)
    np.testing.assert_allclose(ridge(inputs, targets), peer.coef_.T)
