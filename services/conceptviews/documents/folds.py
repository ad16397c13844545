"""Stratified folds that never part a text from its duplicates."""

import numpy as np
from numpy.typing import NDArray

from conceptviews.documents.corpus import Corpus


def assign_folds(corpus: Corpus, count: int, seed: int) -> NDArray[np.intp]:
    """Each document's fold. It depends on the texts and labels, and not on their order.

    Distinct texts are dealt out, the most repeated first, each to the fold that has the fewest of
    its class. scikit-learn's `StratifiedGroupKFold` does much the same in about the time that the
    default classifier takes to train.
    """
    _, text_of, copies = np.unique(corpus.fingerprints, return_inverse=True, return_counts=True)
    label = np.full(len(copies), len(corpus.classes))
    np.minimum.at(label, text_of, corpus.labels)
    shuffled = np.random.default_rng(seed).permutation(len(copies))
    of_class = [[0] * count for _ in corpus.classes]
    sizes = [0] * count
    fold_of = np.empty(len(copies), np.intp)
    for text in np.lexsort((shuffled, -copies, label)):
        held = of_class[label[text]]
        _, _, fold = min(zip(held, sizes, range(count), strict=True))
        fold_of[text] = fold
        held[fold] += int(copies[text])
        sizes[fold] += int(copies[text])
    return fold_of[text_of]
