from typing import get_args

import numpy as np
import pytest

from conceptviews.scaling.fitted import Graded, strongest
from conceptviews.scaling.results import ScaleName, ScalingOptions
from conceptviews.scaling.scales import halves, scale_view
from conceptviews_shared.views.hamming import matching_classes
from tests.support.views import clustered_view, reference_view, view_of

every_scale = pytest.mark.parametrize("scale", get_args(ScaleName))


def scaled(view, seed=0, **options):
    return scale_view(view, ScalingOptions(**options), seed)


def chosen(summary):
    [trial] = [trial for trial in summary.trials if trial.chosen]
    return trial


def test_top_k_keeps_the_strongest_neurons_and_never_a_silent_one():
    rows = np.float32([[3, 1, 4, 2], [0, 0, 7, 0], [5, 5, 5, 5]])
    assert strongest(rows, [2])[2].tolist() == [[1, 0, 1, 0], [0, 0, 1, 0], [0, 0, 0, 0]]


def test_graded_cuts_each_row_between_its_own_extremes():
    rows = np.float32([[0, 1, 2, 3.9, 8], [-20, -16, -15, -10, 0], [7, 7, 7, 7, 7]])
    assert Graded(4).object_levels(rows).tolist() == [[0, 0, 1, 1, 3], [0, 0, 1, 2, 3], [0] * 5]


@pytest.mark.parametrize(("levels", "taken"), [(None, 16), (5, 5)])
def test_graded_has_16_levels_unless_told(levels, taken):
    symbolic = scaled(clustered_view(), scale="graded", levels=levels).symbolic
    assert symbolic.levels == symbolic.objects.max() + 1 == taken


@every_scale
def test_a_trials_fidelity_is_that_of_brute_force_on_the_held_out_objects(scale):
    view = clustered_view(objects=200)
    scaling = scaled(view, scale=scale)
    objects, classes = np.float64(scaling.symbolic.objects), np.float64(scaling.symbolic.classes)
    if scale == "graded":
        matched = np.corrcoef(objects, classes)[:200, 200:].argmax(axis=1)
    else:
        matched = (objects[:, None] != classes).sum(axis=2).argmin(axis=1)
    held_out = np.delete(matched == view.predictions, halves(view, 0)[0])
    assert len(held_out) == scaling.summary.held_out_objects == 100
    assert chosen(scaling.summary).fidelity == held_out.mean()
    assert chosen(scaling.summary).attributes == len(scaling.symbolic.attribute_names())


@pytest.mark.parametrize("scale", ["auto", *get_args(ScaleName)])
def test_held_out_objects_have_no_say_in_a_scale(scale):
    view = clustered_view(objects=200)
    fitted_on = halves(view, 0)[0]
    spoiled = np.float32(np.random.default_rng(1).normal(9, 9, view.activations.shape))
    spoiled[fitted_on] = view.activations[fitted_on]
    before, after = (scaled(v, scale=scale) for v in (view, view.replace(activations=spoiled)))
    assert before.summary.setting == after.summary.setting
    assert np.array_equal(before.symbolic.classes, after.symbolic.classes)
    assert np.array_equal(before.symbolic.objects[fitted_on], after.symbolic.objects[fitted_on])


@every_scale
@pytest.mark.parametrize(("objects", "neurons"), [(1, 1), (2, 3), (9, 2)])
@pytest.mark.parametrize("spread", [0, 1e14])
def test_tiny_constant_and_huge_views_are_scaled(scale, objects, neurons, spread):
    normal = np.random.default_rng(0).normal
    view = view_of(normal(0, spread, (objects, neurons)), normal(0, spread, (2, neurons)))
    symbolic = scaled(view, scale=scale).symbolic
    assert (symbolic.objects.shape, symbolic.objects.dtype) == ((objects, neurons), np.uint8)
    assert max(symbolic.objects.max(), symbolic.classes.max()) < symbolic.levels
    assert len(symbolic.fitted_on) < objects


def test_auto_takes_the_best_scale_and_warns_where_none_is_faithful():
    view = clustered_view().replace(bias=np.float32([12] + [0] * 7))
    scaling = scaled(view)
    assert [notice.code for notice in scaling.summary.notices] == ["unfaithful"]

    def kept(symbolic):
        """On the objects that `auto` may look at. On the others, another scale may win by luck."""
        same = matching_classes(symbolic).classes == view.predictions
        return same[scaling.symbolic.fitted_on].sum()

    asked = [{"scale": name} for name in ("dichotomic", "top-k", "relative")]
    graded = [trial.setting for trial in scaling.summary.trials if trial.scale == "graded"]
    asked += [{"scale": "graded", "levels": int(setting.split()[0])} for setting in graded]
    rivals = [kept(scaled(view, **options).symbolic) for options in asked]
    assert min(rivals) < kept(scaling.symbolic) == max(rivals)


@pytest.mark.parametrize("name", ["fruits16", "fruits32"])
def test_auto_keeps_the_papers_scale_on_tanh_networks(reference, name):
    scaling = scaled(reference_view(name))
    assert scaling.summary.scale == "dichotomic"
    assert len(scaling.symbolic.fitted_on) == 0


@pytest.mark.parametrize(
    ("name", "top_k", "graded", "levels"),
    [("resnet18", 0.63, 0.90, 8), ("resnet50", 0.78, 0.96, 6)],
)
def test_our_scales_stay_faithful_on_relu_networks(reference, name, top_k, graded, levels):
    summary = scaled(reference_view(name)).summary
    fidelity = {trial.scale: trial.fidelity for trial in summary.trials}
    assert summary.trials[-1].setting == "16 levels"
    assert fidelity["graded"] >= graded
    assert fidelity["relative"] > fidelity["top-k"] >= top_k
    assert (summary.scale, summary.setting) == ("graded", f"{levels} levels")
    assert chosen(summary).fidelity >= 0.85


def test_a_scale_must_do_better_than_the_commonest_prediction():
    rows = np.random.default_rng(0).random((4000, 6))
    view = view_of(rows, [[0] * 6, [1] * 6], bias=[0, -4.1])
    chance = np.mean(view.predictions == 0)
    scaled = scale_view(view, ScalingOptions(), 0)
    kept = np.mean(matching_classes(scaled.symbolic) == view.predictions)
    assert chance > 0.9
    assert kept > (1 + chance) / 2 or [n.code for n in scaled.summary.notices] == ["unfaithful"]
