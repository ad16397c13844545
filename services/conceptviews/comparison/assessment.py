"""How well a model's views stand in for it (the paper's Tables 4 and 6)."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.tree import MAX_CLASSES, tree_classes
from conceptviews.comparison.values import values_of
from conceptviews_shared.messages.base import Notice
from conceptviews_shared.messages.comparison import (
    Assessment,
    Surrogate,
    Surrogates,
    SymbolicAssessment,
)
from conceptviews_shared.views.matching import matching_classes
from conceptviews_shared.views.nearest import Nearest, nearest_cosine, nearest_euclidean
from conceptviews_shared.views.symbolic import SymbolicView
from conceptviews_shared.views.view import UNLABELLED, View

_LISTED_GROUPS = 50
_LISTED_CLASSES = 20


def assess(view: View, symbolic: SymbolicView, dichotomic: SymbolicView, seed: int) -> Assessment:
    objects, classes = view.activations, view.weights
    judge = _Judge(view, np.arange(len(objects)), seed)
    on_paper_scale = _assess_symbolic(view, dichotomic, seed)
    notices = []
    if len(classes) > MAX_CLASSES:
        message = f"The tree surrogate is left out: it takes at most {MAX_CLASSES:,} classes."
        notices.append(Notice(code="no_tree", message=message))
    return Assessment(
        objects=len(objects),
        neurons=view.neurons,
        classes=len(classes),
        accuracy=view.accuracy_of(view.predictions),
        many_valued=Surrogates(
            euclidean=judge.score(nearest_euclidean(objects, classes)),
            cosine=judge.score(nearest_cosine(objects, classes)),
            tree=judge.score_tree(objects, classes),
        ),
        symbolic=on_paper_scale if symbolic.negated else _assess_symbolic(view, symbolic, seed),
        dichotomic=on_paper_scale,
        object_split=np.count_nonzero(dichotomic.objects) / objects.size,
        class_split=np.count_nonzero(dichotomic.classes) / classes.size,
        activations=values_of(objects),
        weights=values_of(classes),
        bias=values_of(view.bias[:, None]),
        notices=notices,
    )


@dataclass(frozen=True, eq=False)
class _Judge:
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


def _assess_symbolic(view: View, symbolic: SymbolicView, seed: int) -> SymbolicAssessment:
    judge = _Judge(view, np.delete(np.arange(len(symbolic.objects)), symbolic.fitted_on), seed)
    # With n and "not n", all one-bit rows are of one length: cosine ranks as Hamming does.
    euclidean = matched = judge.score(matching_classes(symbolic))
    if symbolic.scale == "graded":
        euclidean = judge.score(nearest_euclidean(symbolic.objects, symbolic.classes))
    tree = judge.score_tree(symbolic.objects, symbolic.classes)

    alike = defaultdict(list)
    for name, levels in zip(view.classes, symbolic.classes, strict=True):
        alike[levels.tobytes()].append(name)
    groups = sorted((names for names in alike.values() if len(names) > 1), key=len, reverse=True)
    return SymbolicAssessment(
        scale=symbolic.scale,
        fidelity=matched.fidelity,
        surrogates=Surrogates(euclidean=euclidean, cosine=matched, tree=tree),
        objects=len(judge.counted),
        held_out=len(symbolic.fitted_on) > 0,
        class_separation=len(alike) / len(view.classes),
        inseparable=[names[:_LISTED_CLASSES] for names in groups[:_LISTED_GROUPS]],
    )
