"""How well a model's views stand in for it (the paper's Tables 4 and 6)."""

import math
import warnings
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from conceptviews_shared.records import Notice, notice_of
from conceptviews_shared.views.assessment import (
    Assessment,
    Surrogate,
    Surrogates,
    SymbolicAssessment,
    share_on,
    values_of,
)
from conceptviews_shared.views.hamming import matching_classes
from conceptviews_shared.views.nearest import Nearest, nearest_cosine, nearest_euclidean
from conceptviews_shared.views.soundness import MIN_OBJECTS
from conceptviews_shared.views.symbolic import SymbolicView
from conceptviews_shared.views.view import UNLABELLED, View, row_blocks

MAX_CLASSES = 2_500
_MAX_WORK = 10**8
_TINY = 1e-3


def assess(view: View, symbolic: SymbolicView, dichotomic: SymbolicView, seed: int) -> Assessment:
    objects, classes = view.activations, view.head.weights
    scorer = _Scorer(view, np.arange(len(objects)), seed)
    on_paper_scale = assess_symbolic(view, dichotomic, seed)
    notices = _dead_neurons(view)
    if len(classes) > MAX_CLASSES:
        message = f"The tree surrogate is left out: it takes at most {MAX_CLASSES:,} classes."
        notices.append(Notice(code="no_tree", message=message))
    return Assessment(
        objects=len(objects),
        neurons=view.neurons,
        classes=len(classes),
        accuracy=view.accuracy,
        many_valued=Surrogates(
            euclidean=scorer.score(nearest_euclidean(objects, classes)),
            cosine=scorer.score(nearest_cosine(objects, classes)),
            tree=scorer.score_tree(objects, classes),
        ),
        symbolic=on_paper_scale if symbolic.negated else assess_symbolic(view, symbolic, seed),
        dichotomic=on_paper_scale,
        object_split=share_on(dichotomic.objects).mean(),
        class_split=np.count_nonzero(dichotomic.classes) / classes.size,
        activations=values_of(objects),
        weights=values_of(classes),
        bias=values_of(view.head.bias[:, None]),
        notices=notices,
    )


def _dead_neurons(view: View) -> list[Notice]:
    """A warning about constant neurons, which matter only to someone who reads the symbols."""
    if len(view) < MIN_OBJECTS:
        return []
    varies = np.zeros(view.neurons, bool)
    for rows in row_blocks(*view.activations.shape):
        varies |= (view.activations[rows] != view.activations[0]).any(axis=0)
    heading = "Neurons with one value for every object, whose symbols tell no objects apart"
    return notice_of("dead_neurons", heading, (view.features[at] for at in np.flatnonzero(~varies)))


@dataclass(frozen=True, eq=False)
class _Scorer:
    """Scores surrogates on some of a view's objects."""

    view: View
    counted: NDArray[np.int64]
    seed: int

    def score(self, nearest: Nearest) -> Surrogate:
        found, accuracy = nearest.classes[self.counted], None
        if self.view.labels is not None:
            labels = self.view.labels[self.counted]
            if labelled := np.count_nonzero(labels != UNLABELLED):
                accuracy = np.count_nonzero(found == labels) / labelled
        return Surrogate(
            fidelity=np.mean(found == self.view.predictions[self.counted]),
            accuracy=accuracy,
            ties=nearest.tied[self.counted].mean(),
        )

    def score_tree(self, objects: NDArray, classes: NDArray) -> Surrogate | None:
        if len(classes) > MAX_CLASSES:
            return None
        return self.score(tree_classes(objects, classes, self.seed))


def assess_symbolic(view: View, symbolic: SymbolicView, seed: int) -> SymbolicAssessment:
    scorer = _Scorer(view, np.delete(np.arange(len(symbolic.objects)), symbolic.fitted_on), seed)
    # With n and "not n", all one-bit rows are of one length: cosine ranks as Hamming does.
    euclidean = matched = scorer.score(matching_classes(symbolic))
    if symbolic.scale == "graded":
        euclidean = scorer.score(nearest_euclidean(symbolic.objects, symbolic.classes))
    tree = scorer.score_tree(symbolic.objects, symbolic.classes)

    alike = defaultdict(list)
    for name, levels in zip(view.classes, symbolic.classes, strict=True):
        alike[levels.tobytes()].append(name)
    groups = sorted((names for names in alike.values() if len(names) > 1), key=len, reverse=True)
    return SymbolicAssessment(
        scale=symbolic.scale,
        fidelity=matched.fidelity,
        surrogates=Surrogates(euclidean=euclidean, cosine=matched, tree=tree),
        objects=len(scorer.counted),
        held_out=len(symbolic.fitted_on) > 0,
        class_separation=len(alike) / len(view.classes),
        inseparable=groups,
    )


def tree_classes(objects: NDArray, classes: NDArray, seed: int) -> Nearest:
    """The class in each object's leaf. Classes with equal rows share a leaf, which is a tie.

    With one sample a class, every split has the same Gini impurity. Weighing all neurons at each
    node then buys nothing, and costs classes³ × neurons, hours for ImageNet. So a large view draws
    only as many neurons a node as _MAX_WORK allows.
    """
    # scikit-learn takes values within 1e-7 for equal, so tiny weights are magnified, exactly.
    peak = float(np.abs(classes).max())
    exponent = -math.frexp(peak)[1] if peak < _TINY else 0

    def visible(rows: NDArray) -> NDArray:
        return np.ldexp(np.clip(rows, -peak, peak), exponent) if exponent else rows

    classes = visible(classes)
    drawn = int(np.clip(_MAX_WORK // len(classes) ** 3, 1, classes.shape[1]))
    tree = DecisionTreeClassifier(max_features=drawn, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        tree.fit(classes, np.arange(len(classes)))
    leaves, lowest, sharing = np.unique(tree.apply(classes), return_index=True, return_counts=True)
    reached = [tree.apply(visible(objects[block])) for block in row_blocks(*objects.shape)]
    place = np.searchsorted(leaves, np.concatenate(reached))
    return Nearest(lowest[place], sharing[place] > 1)
