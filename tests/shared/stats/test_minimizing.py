import numpy as np
from threadpoolctl import threadpool_info

from conceptviews_shared.stats.minimizing import lbfgs


def test_it_finds_least_squares_and_leaves_the_loss_its_threads():
    random, before = np.random.default_rng(0), threadpool_info()
    rows, target = random.normal(size=(30, 4)), random.normal(size=30)

    def loss_and_gradient(point):
        assert threadpool_info() == before
        residuals = rows @ point - target
        return residuals @ residuals / 2, residuals @ rows

    found = lbfgs(loss_and_gradient, np.zeros(4), tol=1e-12).x
    assert np.allclose(found, np.linalg.lstsq(rows, target)[0], atol=1e-5)
    assert threadpool_info() == before
