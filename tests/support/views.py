"""Views for the tests of scaling and comparison: the reference ones, and made-up ones."""

from functools import cache

import numpy as np

from conceptviews_shared.views.view import View
from tests.support.reference_data import REFERENCE


@cache
def reference_view(name):
    """A test that calls this takes the `reference` fixture."""
    with np.load(REFERENCE / "views" / f"{name}.npz") as file:
        weights = file["weights"]
        return View(
            name=name,
            activations=file["activations"],
            weights=weights,
            bias=file.get("bias", np.zeros(len(weights), np.float32)),
            classes=tuple(file["classes"].tolist()),
            labels=file["labels"].astype(np.int64),
            objects=tuple(file["objects"].tolist()),
        )


def view_of(activations, weights, bias=None, **fields):
    weights = np.asarray(weights, np.float32)
    bias = np.zeros(len(weights)) if bias is None else bias
    fields = {"classes": tuple(map(str, range(len(weights))))} | fields
    return View("view", np.asarray(activations, np.float32), weights, np.float32(bias), **fields)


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
