import numpy as np
import pytest
from pydantic import ValidationError
from scipy.stats import gaussian_kde

from conceptviews.scaling import dichotomic
from conceptviews.scaling.dichotomic import cut
from conceptviews.scaling.results import ScalingOptions
from conceptviews.scaling.scales import scale_view
from tests.support.views import view_of

ROWS = [[0, 10], [1, 20], [2, 63]]


@pytest.mark.parametrize(
    ("threshold", "value", "levels"),
    [
        (0, 0, [[0, 1], [1, 1], [1, 1]]),
        ("1.0", 1, [[0, 1], [0, 1], [1, 1]]),
        ("mean", 16, [[0, 0], [0, 1], [0, 1]]),
        ("median", 6, [[0, 1], [0, 1], [0, 1]]),
        ("neuron-median", None, [[0, 0], [0, 0], [1, 1]]),
    ],
)
def test_objects_and_classes_each_take_any_of_the_papers_thresholds(threshold, value, levels):
    view = view_of(ROWS, ROWS)
    objects = scale_view(view, ScalingOptions(object_threshold=threshold, class_threshold=99), 0)
    classes = scale_view(view, ScalingOptions(object_threshold=99, class_threshold=threshold), 0)
    assert objects.dichotomic.objects.tolist() == classes.dichotomic.classes.tolist() == levels
    assert objects.summary.object_threshold == classes.summary.class_threshold == value
    assert objects.dichotomic.classes.sum() == classes.dichotomic.objects.sum() == 0


def test_the_valley_is_that_of_scipys_density_estimate():
    random = np.random.default_rng(0)
    values = np.float32(np.r_[random.normal(-1, 0.5, 3000), random.normal(3, 1, 1000)])
    grid = np.linspace(-1, 3, 800)
    valley = grid[gaussian_kde(values)(grid).argmin()]
    assert cut(values.reshape(-1, 4), "kde").value == pytest.approx(valley, abs=0.02)


@pytest.mark.parametrize("spread", [0, 1])
def test_without_a_valley_the_median_stands_in_and_the_result_says_so(spread):
    view = view_of(np.random.default_rng(0).normal(5, spread, (900, 2)), ROWS)
    summary = scale_view(view, ScalingOptions(object_threshold="kde"), 0).summary
    assert summary.object_threshold == np.median(view.activations)
    assert "no_valley" in [notice.code for notice in summary.notices]


def test_a_large_views_threshold_is_estimated_from_all_its_length(monkeypatch):
    monkeypatch.setattr(dichotomic, "MAX_CELLS", 200)
    assert cut(np.float32(np.arange(10_000).reshape(-1, 2)), "median").value == pytest.approx(
        5000, rel=0.02
    )


@pytest.mark.parametrize(
    "options", [{"object_threshold": "nan"}, {"class_threshold": "mode"}, {"levels": 1}]
)
def test_options_without_a_meaning_are_refused(options):
    with pytest.raises(ValidationError):
        ScalingOptions(**options)
