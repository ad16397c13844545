import pytest

from conceptviews.training.page import most_faithful, narrowest
from conceptviews.training.results import Spread


def row(runs):
    return [Spread.of(runs)]


@pytest.mark.parametrize(
    ("tanh", "linear", "verdict"),
    [
        ([1.0], [1.0], "tanh and linear tie"),
        ([0.95], [0.945], "tanh and linear tie"),
        ([0.99, 0.85, 0.92], [0.95, 0.8, 0.89], "tanh and linear tie"),
        ([0.93, 0.91, 0.92], [0.89, 0.87, 0.88], "most faithful with tanh"),
    ],
)
def test_activations_tie_within_a_point_or_the_spread_of_their_runs(tanh, linear, verdict):
    rows = {"tanh": row(tanh), "linear": row(linear), "relu": row([0.5])}
    assert verdict in most_faithful(rows)


@pytest.mark.parametrize(("narrow", "width"), [([0.95, 1, 1], 32), ([0.9, 0.9, 0.91], 256)])
def test_a_wider_layer_must_lead_by_more_than_the_spread_between_runs(narrow, width):
    cells = [Spread.of(narrow), Spread.of([1, 1, 0.99])]
    assert f"has {width} neurons" in narrowest("tanh", [32, 256], cells, cells)
