import numpy as np
import pytest

from conceptviews import View, learn_features


@pytest.fixture(scope="module")
def view():
    """Each object is one of 12 patterns, and each class has three of them."""
    random = np.random.default_rng(0)
    patterns, kinds = random.random((12, 40)), np.arange(900) % 12
    weights = np.eye(4)[:, np.arange(12) % 4] @ np.linalg.pinv(patterns).T
    return View(patterns[kinds] + random.normal(0, 0.05, (900, 40)), weights, np.ones(4))


def test_features_are_sparse_and_their_head_is_the_models_on_what_they_keep(view):
    features = learn_features(view)
    codes, decoded = features.activations, features.dictionary.decode(features.activations)
    assert codes.min() == 0
    assert np.count_nonzero(codes, axis=1).max() <= 16
    assert features.logits == pytest.approx(decoded @ view.weights.T + view.bias, abs=1e-3)
    assert np.square(decoded - view.activations).mean() < 0.05 * view.activations.var()
    assert (features.predictions == view.predictions).all()
    assert features.figures.fidelity == features.figures.one_bit_fidelity == 1


def test_the_figures_do_not_flatter_noise():
    random = np.random.default_rng(0)
    noise = View(random.normal(size=(500, 200)), random.normal(size=(10, 200)))
    figures = learn_features(noise).figures
    assert figures.explained_variance < 0.1
    assert figures.fidelity < 0.4
    assert figures.probability_distance > 0.5


def test_a_view_without_a_head_keeps_its_logits_and_has_no_fidelity(view, tmp_path):
    features = learn_features(View(view.activations, logits=view.logits))
    features.save(tmp_path / "features.npz")
    assert View.load(tmp_path / "features.npz").logits == pytest.approx(view.logits)
    assert features.figures.fidelity is None
