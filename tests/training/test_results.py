from types import SimpleNamespace

import pytest

from conceptviews.training.designs import Design
from conceptviews.training.results import _unlearned


@pytest.mark.parametrize(
    ("largest_share", "accuracy", "collapsed"),
    [(0.9, 0.9, True), (0.9, 0.97, False), (0.5, 0.55, True), (0.5, 0.7, False), (1, 1, False)],
)
def test_a_network_must_beat_always_naming_the_largest_class(largest_share, accuracy, collapsed):
    labels = [int(row >= 10 * largest_share) for row in range(10)]
    split = SimpleNamespace(classes=["a", "b"], test=SimpleNamespace(labels=labels))
    training = SimpleNamespace(design=Design(architecture="head", neurons=4, activation="tanh"))
    run = SimpleNamespace(training=training, figures={"accuracy": accuracy})
    assert [notice.code for notice in _unlearned([run], split)] == ["collapsed"] * collapsed
