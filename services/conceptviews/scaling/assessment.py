"""How well a model's views stand in for it (the paper's Tables 4 and 6)."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.kernels.words import kernel
from conceptviews_shared.records import Notice, notice_of
from conceptviews_shared.stats.arrays import Indices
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

_LEAF = -1


def assess(view: View, symbolic: SymbolicView, dichotomic: SymbolicView, seed: int) -> Assessment:
    objects, classes = view.activations, view.head.weights
    on_paper_scale = assess_symbolic(view, dichotomic, seed)
    return Assessment(
        objects=len(objects),
        neurons=view.neurons,
        classes=len(classes),
        accuracy=view.accuracy,
        many_valued=Surrogates(
            euclidean=_scored(nearest_euclidean(objects, classes), view),
            cosine=_scored(nearest_cosine(objects, classes), view),
            tree=_scored(tree_classes(objects, classes, seed), view),
        ),
        symbolic=on_paper_scale if symbolic.negated else assess_symbolic(view, symbolic, seed),
        dichotomic=on_paper_scale,
        object_split=share_on(dichotomic.objects).mean(),
        class_split=np.count_nonzero(dichotomic.classes) / classes.size,
        activations=values_of(objects),
        weights=values_of(classes),
        bias=values_of(view.head.bias[:, None]),
        notices=_dead_neurons(view),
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


def _scored(nearest: Nearest, view: View, counted: Indices | slice = slice(None)) -> Surrogate:
    """How well a surrogate's answers do on the counted objects."""
    found, accuracy = nearest.classes[counted], None
    if view.labels is not None and (labelled := np.sum(view.labels[counted] != UNLABELLED)):
        accuracy = np.sum(found == view.labels[counted]) / labelled
    fidelity = np.mean(found == view.predictions[counted])
    return Surrogate(fidelity=fidelity, accuracy=accuracy, ties=nearest.tied[counted].mean())


def assess_symbolic(view: View, symbolic: SymbolicView, seed: int) -> SymbolicAssessment:
    counted = np.delete(np.arange(len(view)), symbolic.fitted_on)
    # With n and "not n", all one-bit rows are of one length: cosine ranks as Hamming does.
    euclidean = matched = _scored(matching_classes(symbolic), view, counted)
    if symbolic.scale == "graded":
        euclidean = _scored(nearest_euclidean(symbolic.objects, symbolic.classes), view, counted)
    tree = _scored(tree_classes(symbolic.objects, symbolic.classes, seed), view, counted)

    alike = defaultdict(list)
    for name, levels in zip(view.classes, symbolic.classes, strict=True):
        alike[levels.tobytes()].append(name)
    groups = sorted((names for names in alike.values() if len(names) > 1), key=len, reverse=True)
    return SymbolicAssessment(
        scale=symbolic.scale,
        fidelity=matched.fidelity,
        surrogates=Surrogates(euclidean=euclidean, cosine=matched, tree=tree),
        objects=len(counted),
        held_out=len(symbolic.fitted_on) > 0,
        class_separation=len(alike) / len(view.classes),
        inseparable=groups,
    )


def tree_classes(objects: NDArray, classes: NDArray, seed: int) -> Nearest:
    """The class in each object's leaf of a decision tree that is fitted to the classes' rows.

    With one sample a class, all splits have the same Gini impurity. So each node takes the first,
    as scikit-learn does: the lowest cut of a random neuron. Weighing the others would cost
    classes³ × neurons. Classes with equal rows share a leaf, which is a tie.
    """
    random, nodes, splits = np.random.default_rng(seed), [np.arange(len(classes))], []
    for members in nodes:
        splits.append((0, 0.0, _LEAF))
        for neuron in random.permutation(classes.shape[1]) if len(members) > 1 else ():
            column = classes[members, neuron].astype(np.float64)
            if (higher := column > column.min()).any():
                splits[-1] = neuron, (column.min() + column[higher].min()) / 2, len(nodes)
                nodes += members[~higher], members[higher]
                break
    tree = [np.array(each) for each in zip(*splits, strict=True)]
    blocks = (objects[block].astype(np.float32, order="C") for block in row_blocks(*objects.shape))
    leaves = np.concatenate([_leaves(rows, *tree) for rows in blocks])
    lowest, sizes = np.array([(members[0], len(members)) for members in nodes]).T
    return Nearest(lowest[leaves], sizes[leaves] > 1)


@kernel
def _leaves(rows: NDArray, neurons: NDArray, cuts: NDArray, children: NDArray) -> NDArray:
    """The node at which each row ends. A node's second child follows its first."""
    leaves = np.empty(len(rows), np.int64)
    for row in range(len(rows)):
        node = 0
        while children[node] != _LEAF:
            node = children[node] + (rows[row, neurons[node]] > cuts[node])
        leaves[row] = node
    return leaves
