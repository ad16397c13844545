"""The default classifier's concepts: those that one keyword or a pair of them generates.

With hundreds of keywords a class, the whole lattice is far too large, and its lower concepts
describe single documents. These are the ones near the top, which new documents have too.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from conceptviews.documents.concepts import Concepts, as_matrix
from conceptviews.documents.keywords import chi2

PAIRED_KEYWORDS = 100


def generated_concepts(
    incidence: csr_array,
    labels: NDArray[np.intp],
    ranked: Sequence[Sequence[int]],
    pairs: int,
    min_supports: Sequence[int],
) -> Concepts:
    """`ranked` has each class's keywords, best first. A class has each extent only once."""
    owner, cues, needed = [], [], []
    for label, keywords in enumerate(ranked):
        members = labels == label
        # Row k is the extent of the class's keyword k, as bits.
        extents = np.packbits(incidence[members][:, keywords].astype(bool).toarray().T, axis=1)
        singles: dict[bytes, list[int]] = {}
        for keyword, extent in zip(keywords, extents, strict=True):
            singles.setdefault(extent.tobytes(), []).append(keyword)
        doubles: dict[bytes, list[int]] = {}
        if pairs:
            best = incidence[:, keywords[:PAIRED_KEYWORDS]]
            for first, second in _ranked_pairs(best, members, max(min_supports[label], 2)):
                if len(doubles) == pairs:
                    break
                if (shared := (extents[first] & extents[second]).tobytes()) not in singles:
                    doubles.setdefault(shared, [keywords[first], keywords[second]])
        cues += [*singles.values(), *doubles.values()]
        needed += [1] * len(singles) + [2] * len(doubles)
        owner += [label] * (len(singles) + len(doubles))
    matrix = as_matrix(cues, incidence.shape[1]).sorted_indices()
    return Concepts(np.array(owner, np.intp), matrix, np.array(needed, np.intp))


def _ranked_pairs(incidence: csr_array, members: NDArray[np.bool_], min_support: int) -> NDArray:
    """Pairs of columns, by the chi² of having both: pairs x 2."""
    own = incidence[members]
    inside = np.triu((own.T @ own).toarray(), 1)
    overall = (incidence.T @ incidence).toarray()
    strength = chi2(inside, overall, members.sum(), len(members)) * (inside >= min_support)
    pairs = np.argwhere(strength)
    return pairs[np.argsort(-strength[strength > 0], kind="stable")]
