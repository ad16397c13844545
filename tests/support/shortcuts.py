"""A view whose head leans on a mark, and small models that have that view."""

import numpy as np

from conceptviews import View
from tests.support.extraction import write_onnx

NEURONS = 72
_AXES = np.linalg.qr(np.random.default_rng(0).normal(size=(NEURONS, NEURONS)))[0]


def shortcut(objects=900, classes=3, seed=0, leaning=1.6):
    """The view, and its marked objects outside class 0. Most of class 0 has the mark."""
    random = np.random.default_rng(seed)
    labels, centres, mark = np.arange(objects) % classes, 3.5 * _AXES[:classes], _AXES[-1]
    marked = random.random(objects) < np.where(labels == 0, 0.8, 0.08)
    activations = centres[labels] + random.normal(size=(objects, NEURONS))
    activations += np.outer(marked, 12 * mark)
    weights, bias = centres.copy(), np.linspace(0.01, 0.02, classes)
    weights[0] += leaning * mark
    return View(activations, weights, bias, labels=labels), marked & (labels != 0)


def onnx_model(path, view):
    """Its neurons are twice its input, which is therefore half the view's activations."""
    nodes = [
        ("Add", ["x", "x"], "neurons", {}),
        ("Gemm", ["neurons", "weights", "bias"], "y", {"transB": 1}),
    ]
    return write_onnx(path, nodes, ["n", NEURONS], view.head._asdict())


def inputs_file(path, view):
    np.savez(path, x=view.activations / 2, y=view.labels)
    return path


def patients(seed, count=100, *, named=True, noise=0.0):
    """Patients of 1 to 30 rows that look alike and share a label, which a head could memorise.

    The head is the best possible one, apart from `noise` that is the same for every seed.
    """
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(count), random.integers(1, 31, count))
    labels, centres = random.integers(2, size=count)[patient], 1.3 * _AXES[:2]
    own = 0.8 * random.normal(size=(count, NEURONS))[patient]
    activations = centres[labels] + own + 0.6 * random.normal(size=(len(patient), NEURONS))
    known = {"groups": patient} if named else {"metadata": {"case": patient}}
    return View(activations, centres + noise * _AXES[2:4], [0.01, 0.01], labels=labels, **known)
