"""Views with a failing group, and views that have errors and no group."""

import numpy as np
import pandas as pd

from conceptviews import View


def gaussian_view(objects=1500, neurons=32, classes=5, seed=0):
    """Round clouds, of which the head gets about a tenth wrong."""
    random = np.random.default_rng(seed)
    means = np.linalg.qr(random.normal(size=(neurons, classes)))[0].T * (2 + classes**0.3 / 2)
    labels = np.arange(objects) % classes
    activations = random.standard_normal((objects, neurons), np.float32)
    activations += means.astype(np.float32)[labels]
    return View(activations, means, labels=labels, classes=[f"c{at}" for at in range(classes)])


def with_shortcut(view, seed=0):
    """A mark on most of class 0 and on few others, which the head leans on; and those others."""
    random = np.random.default_rng(seed)
    marked = random.random(len(view)) < np.where(view.labels == 0, 0.7, 0.08)
    mark = random.normal(size=view.neurons)
    mark -= np.linalg.pinv(view.weights) @ view.weights @ mark
    mark /= np.linalg.norm(mark)
    weights = view.weights + np.outer(np.arange(len(view.classes)) == 0, mark)
    activations = view.activations + 8 * np.outer(marked, mark)
    shifted = View(activations, weights, labels=view.labels, classes=view.classes)
    return shifted, marked & (view.labels != 0)


def gaussian_twin(view, seed):
    """The same class means, pooled covariance and head."""
    means = pd.DataFrame(view.activations).groupby(view.labels).transform("mean").to_numpy()
    spreads, axes = np.linalg.eigh(np.cov(view.activations - means, rowvar=False))
    noise = np.random.default_rng(seed).normal(size=means.shape)
    activations = means + (noise * spreads.clip(0) ** 0.5) @ axes.T
    return View(activations, view.weights, view.bias, labels=view.labels, classes=view.classes)


def random_metadata(objects, seed):
    random = np.random.default_rng([seed, 1])
    return {
        "site": random.choice(list("abcdefgh"), objects),
        "camera": random.integers(30, size=objects),
        "flash": random.random(objects) < 0.2,
        "age": random.normal(50, 15, objects),
    }
