"""Small views, and `analyze` run on them."""

import json

import numpy as np

from tests.support.commands import conceptviews


def small_view(seed=0, classes=("ant", "bee", "cat", "dog", "eel", "fox"), neurons=8, objects=120):
    """The arrays of a view whose objects lie around their classes."""
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(len(classes), neurons))
    labels = np.arange(objects) % len(classes)
    activations = np.tanh(weights[labels] + rng.normal(size=(objects, neurons)))
    return {"activations": activations, "weights": weights, "labels": labels, "classes": classes}


def saved(path, arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **arrays)
    return path


def analyze(out, *arguments):
    """The result of a command that must succeed."""
    ran = conceptviews("analyze", *arguments, "--out", out)
    assert ran.exit_code == 0, ran.stderr
    return json.loads((out / "result.json").read_text("utf-8"))


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
