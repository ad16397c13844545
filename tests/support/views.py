"""Views for the tests of scaling and comparison: the reference ones, and made-up ones."""

from functools import cache

import numpy as np

from conceptviews_shared.views.view import View
from tests.support.reference_data import REFERENCE


@cache
def reference_view(name):
    """A test that calls this takes the `reference` fixture."""
    with np.load(REFERENCE / "views" / f"{name}.npz") as file:
        arrays = {key: file[key] for key in file if key not in ("format", "name")}
    return View(**arrays, name=name)


def view_of(activations, weights, bias=None, **fields):
    """Unchecked, so that a test may also make what no user can."""
    weights = np.asarray(weights, np.float32)
    bias = np.float32(np.zeros(len(weights)) if bias is None else bias)
    fields = {"classes": tuple(map(str, range(len(weights))))} | fields
    return View.unchecked(np.asarray(activations, np.float32), weights=weights, bias=bias, **fields)


def clustered_view(seed=0, objects=120, neurons=12, classes=8):
    """Objects scattered around their classes. Views of one size share names and labels."""
    random = np.random.default_rng(seed)
    weights, labels = random.normal(size=(classes, neurons)), np.arange(objects) % classes
    return view_of(
        weights[labels] + random.normal(size=(objects, neurons)),
        weights,
        random.normal(size=classes),
        classes=tuple(f"class {index}" for index in range(classes)),
        labels=labels,
        objects=tuple(f"{index}.jpg" for index in range(objects)),
    )
