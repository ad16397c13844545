"""Which views can be compared, and how their rows and classes are matched."""

import numpy as np
import pytest

from conceptviews import BadInput, View, diff
from conceptviews.auditing.diff.pairing import pair_up
from tests.support.changes import Clouds, noisy_activations


@pytest.fixture
def pair():
    clouds = Clouds(objects=400, width=16, classes=4, apart=2)
    return noisy_activations(clouds).replace(name="a"), noisy_activations(clouds).replace(name="b")


def test_the_order_of_named_objects_and_classes_does_not_matter(pair):
    old, new = pair
    rows, classes = np.random.default_rng(0).permutation(400), [2, 0, 3, 1]
    shuffled = View(
        old.activations[rows],
        old.weights[classes],
        labels=np.array(old.classes)[old.labels[rows]],
        classes=np.array(old.classes)[classes],
        objects=np.array(old.objects)[rows],
    )
    pairing = pair_up(shuffled, new)
    right = [view.predictions == view.labels for view in pair]
    assert pairing.broken.any()
    assert np.array_equal(pairing.broken, right[0] & ~right[1])
    assert np.array_equal(pairing.fixed, ~right[0] & right[1])


def test_labels_and_metadata_may_come_from_either_view(pair):
    old, new = pair
    sites = {"site": np.repeat(["x", "y"], 200)}
    pairing = pair_up(old.replace(labels=None, columns=sites), new)
    assert pairing.old.accuracy == old.accuracy
    assert list(pairing.new.columns) == ["site"]
    assert pair_up(old, new.replace(labels=None)).new.accuracy == new.accuracy


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda v: v.take(np.arange(399)), "same objects: only the old one has 399.jpg"),
        (lambda v: v.replace(objects=("x", *v.objects[1:])), "has 0.jpg; only the new one has x"),
        (lambda v: v.replace(objects=None).take(np.arange(9)), "one has 400, and the other 9"),
        (lambda v: v.replace(objects=None).take(np.arange(400)[::-1]), "disagree on 400 of the"),
        (lambda v: v.replace(classes=("c0", "c1", "c2", "cat")), "same classes: .* c3; .* cat"),
        (lambda v: v.replace(labels=np.r_[1, v.labels[1:]]), "0.jpg is c0 in one and c1 in the"),
    ],
)
def test_other_objects_classes_or_labels_are_refused(pair, change, message):
    with pytest.raises(BadInput, match=message):
        diff(pair[0], change(pair[1]))


@pytest.mark.parametrize("dropped", [{}, {"labels": None}])
def test_unnamed_views_of_other_objects_are_refused_though_their_labels_agree(pair, dropped):
    old, new = (view.replace(objects=None, **dropped) for view in pair)
    assert [notice.code for notice in pair_up(old, new).notices] == ["objects_by_position"]
    others = np.random.default_rng(0).permutation(400) if dropped else np.roll(np.arange(400), 4)
    with pytest.raises(BadInput, match="a and b do not seem to be of the same objects"):
        pair_up(old, new.take(others))


def test_real_networks_are_known_to_be_of_the_same_objects_without_names(reference):
    old, new = (
        View.load(reference / f"views/fruits{n}.npz").replace(objects=None) for n in (16, 32)
    )
    assert pair_up(old, new).changed.any()
