"""A cross-validated classifier as a view, so that its mistakes can be audited like any model's."""

from collections.abc import Sequence

import numpy as np

from conceptviews.documents.corpus import Corpus
from conceptviews.documents.model import UNDECIDED
from conceptviews.documents.results import NO_EVIDENCE, FoldResult
from conceptviews_shared.views.view import UNLABELLED, View


def held_out_view(corpus: Corpus, folds: Sequence[FoldResult]) -> View:
    """Each document's held-out answer, its label and its length.

    Its one feature is constant, so that every group is described in terms that a reader can check.
    """
    size = len(corpus.texts)
    predicted = np.empty(size, np.intp)
    for fold in folds:
        predicted[fold.documents] = fold.predicted
    classes = (*corpus.classes, *([NO_EVIDENCE] if UNDECIDED in predicted else []))
    logits = np.zeros((size, len(classes)), np.float32)
    logits[np.arange(size), predicted] = 1
    # Copies of a text share its fate, and would confirm each other. Only the first takes part.
    labels = np.full(size, UNLABELLED)
    _, first = np.unique(corpus.fingerprints, return_index=True)
    labels[first] = corpus.labels[first]
    return View.unchecked(
        np.ones((size, 1), np.float32),
        classes=classes,
        stored_logits=logits,
        labels=labels,
        columns={"length in characters": np.fromiter(map(len, corpus.texts), float)},
    )
