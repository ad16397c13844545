"""Views with a failing group, and views that have errors and no group."""

import warnings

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


def patients_view(patients=200, seed=0):
    """Gaussian classes in which each patient's 1 to 30 rows share most of their noise."""
    random, view = np.random.default_rng([seed, 2]), gaussian_view(patients, seed=seed)
    groups = np.repeat(np.arange(patients), random.integers(1, 31, patients))
    view, means = view.take(groups), view.weights[view.labels[groups]]
    noise = 0.8 * (view.activations - means) + 0.6 * random.normal(size=means.shape)
    return View(means + noise, view.weights, labels=view.labels, groups=groups)


def trained_view(rows, inputs, classes, widths, activation="relu", *, heavy_tails, seed):
    """The last layer of a network that has learned classes which are one cloud each."""
    from sklearn.neural_network import MLPClassifier

    random, trained = np.random.default_rng(seed), 5000
    means = np.linalg.qr(random.normal(size=(inputs, classes)))[0].T * (1.4 + classes**0.3 / 2)
    labels = random.integers(classes, size=trained + rows)
    noise = random.normal(size=(len(labels), inputs))
    if heavy_tails:
        noise /= np.sqrt(random.chisquare(4, (len(labels), 1)) / 3)
    x = (means[labels] + noise).astype(np.float32)
    network = MLPClassifier(widths, activation, max_iter=20, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        network.fit(x[:trained], labels[:trained])
    *hidden, (head, head_bias) = zip(network.coefs_, network.intercepts_, strict=True)
    x = x[trained:]
    for weights, bias in hidden:
        x = np.tanh(x @ weights + bias) if activation == "tanh" else (x @ weights + bias).clip(0)
    return View(x, head.T, head_bias, labels=labels[trained:])


def subclasses_view(weakness, seed, rows=4000):
    """Two classes of five kinds each, and each row's kind. The last has a lower margin."""
    random, kinds = np.random.default_rng([seed, 3]), np.arange(rows) % 10
    activations, labels = random.normal(size=(rows, 64)), kinds % 2
    activations[:, 1:] += random.normal(0, 0.8, (10, 63))[kinds]
    activations[:, 0] += 3 * labels - 1.5 - weakness * (kinds == 9)
    return View(activations, np.eye(1, 64), labels=labels), kinds
