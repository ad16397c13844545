from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conceptviews import View, analyze
from conceptviews.explanation.neurons import profile_neurons
from conceptviews_shared.views import mapped
from tests.support.explanation import dichotomic, explain, noisy_view, view_of


@given(st.integers(0, 999), st.integers(1, 60), st.integers(1, 6), st.integers(2, 9), st.booleans())
def test_switching_off_agrees_with_predicting_again(seed, objects, neurons, classes, relu):
    # Small whole numbers are exact in any order of adding, and tie often.
    rng = np.random.default_rng(seed)
    view = view_of(
        rng.integers(0 if relu else -4, 5, (objects, neurons)),
        rng.integers(-4, 5, (classes, neurons)),
        rng.integers(-2, 3, classes),
        labels=[0, *rng.integers(-1, classes, objects - 1)],
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mapped, "BLOCK_CELLS", 100)
        profiles = profile_neurons(view, dichotomic(view).objects)
    for neuron, profile in enumerate(profiles):
        silenced = view.activations * (np.arange(neurons) != neuron)
        after = view_of(silenced, view.weights, view.bias).predictions
        moves = Counter((a, b) for a, b in zip(view.predictions, after, strict=True) if a != b)
        assert profile.changed == moves.total()
        assert [each.objects for each in profile.switches] == [n for _, n in moves.most_common(3)]
        assert all(moves[each.before, each.after] == each.objects for each in profile.switches)
        gained = view.replace(predictions=after).accuracy - view.accuracy
        assert profile.accuracy_change == pytest.approx(gained)


def test_a_profile_holds_the_values_the_extreme_classes_and_the_strongest_objects(monkeypatch):
    monkeypatch.setattr(mapped, "BLOCK_CELLS", 2000)
    view = noisy_view(labels=None)
    for neuron, profile in enumerate(profile_neurons(view, dichotomic(view).objects)):
        values, order = view.activations[:, neuron], np.argsort(-view.weights[:, neuron]).tolist()
        assert profile.histogram == np.histogram(values, 20)[0].tolist()
        assert profile.strongest == np.argsort(-values)[:6].tolist()
        assert list(profile.weights) == order[:5] + order[-5:]
        assert (profile.on, profile.accuracy_change) == (np.mean(values > 0), None)


def test_a_dead_neuron_has_no_strongest_objects():
    view = view_of([[0, 1], [0, 0], [0, 2]], np.eye(2))
    dead, alive = profile_neurons(view, dichotomic(view).objects)
    assert (dead.strongest, dead.changed, alive.strongest) == ([], 0, [2, 0])


def test_every_neuron_is_pictured_once_before_any_is_pictured_twice():
    explained = explain(noisy_view(), confusions=1)
    (confusion,) = explained.summary.confusion.confusions
    mistaken = {each for mistake in confusion.mistakes for each in mistake.objects}
    first = mistaken | {profile.strongest[0] for profile in explained.summary.neurons}
    assert set(explained.pictured[: len(mistaken)]) == mistaken
    assert set(explained.pictured[: len(first)]) == first
    assert len(set(explained.pictured)) == len(explained.pictured) > 30


def test_margins_and_switched_off_neurons_follow_the_threshold(tmp_path):
    rng = np.random.default_rng(0)
    rows, weights = rng.random((300, 4)), rng.normal(size=(1, 4)) * 3
    odds, cutoff = rows @ weights[0], np.log(0.1 / 0.9)
    view = View(rows, weights, [cutoff - odds.mean()], threshold=0.1, name="v")
    analyze(view=view, out=tmp_path, progress=False)
    leads = odds - odds.mean()
    margins = pd.read_csv(tmp_path / "v" / "margins.csv")
    assert margins.predicted.tolist() == (leads > 0).tolist()
    assert margins.margin.argmin() == np.abs(leads).argmin()
    changed = ((leads[:, None] - rows * weights > 0) != (leads[:, None] > 0)).sum(axis=0)
    assert pd.read_csv(tmp_path / "v" / "neurons.csv").changed.tolist() == changed.tolist()
