import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from conceptviews.comparison.margins import (
    lifted_classes,
    margin_table,
    margins_of,
    nearest_classes,
    neighbour_table,
    summarise_lifted,
)
from tests.support.views import clustered_view, view_of


@given(st.integers(0, 999), st.integers(1, 9), st.integers(2, 9))
def test_the_nearest_lifted_class_is_the_prediction_and_its_lead_the_margin(seed, neurons, classes):
    view = clustered_view(seed, 30, neurons, classes)
    lifted = lifted_classes(view)
    distances = cdist(np.pad(view.activations, [(0, 0), (0, 1)]), lifted)
    margins, order = margins_of(view), distances.argsort(axis=1)
    assert margins.predicted.tolist() == order[:, 0].tolist() == view.predictions.tolist()
    assert margins.runner_up.tolist() == order[:, 1].tolist()
    assert margins.margin == pytest.approx(np.diff(np.sort(distances))[:, 0], abs=1e-3)
    assert np.array_equal(nearest_classes(view).indices, cdist(lifted, lifted).argsort()[:, 1:6])


def test_summary_and_tables_of_a_view_worked_out_on_paper():
    view = view_of(
        [[3, 0], [-0.5, 0]], [[1, 0], [-1, 0]], classes=("east", "west"), labels=np.array([0, 0])
    )
    margins, neighbours = margins_of(view), nearest_classes(view)
    assert list(margin_table(view, margins))[1:] == [
        ["0", "east", "west", "east", 2],
        ["1", "west", "east", "east", 1],
    ]
    assert list(neighbour_table(view, neighbours))[1:] == [
        ["east", 1, "west", 2],
        ["west", 1, "east", 2],
    ]
    summary = summarise_lifted(view, margins, neighbours)
    assert (summary.median_margin, [call.name for call in summary.close_calls]) == (1.5, ["1", "0"])
    assert np.flatnonzero(summary.mistaken_margins.counts).tolist() == [30]


def test_the_margin_of_a_far_object_does_not_cancel():
    assert margins_of(view_of([[1e14, 0]], [[1e-9, 0], [-1e-9, 0]])).margin * 1e9 == pytest.approx(
        2
    )
