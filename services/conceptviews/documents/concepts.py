"""The concepts that a classifier sums over, and the documents that have them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class KeywordConcepts:
    """Concepts of all the classes' lattices. A document has one if it has enough of its cues.

    In the published classifiers the cues are the whole intent, and all are needed. In the default
    they are the keywords that generate the concept: any one of several, or both of a pair.
    """

    owner: NDArray[np.intp]
    """Each concept's class."""
    cues: csr_array
    """Concepts x keywords."""
    needed: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.owner)

    def __getitem__(self, rows: NDArray[np.intp]) -> "KeywordConcepts":
        return KeywordConcepts(self.owner[rows], self.cues[rows], self.needed[rows])

    @property
    def sizes(self) -> NDArray[np.intp]:
        return np.diff(self.cues.indptr)

    def cues_of(self, concept: int) -> NDArray[np.int32]:
        return columns_of(self.cues, concept)

    def matches(self, incidence: csr_array) -> csr_array:
        """How many of each concept's cues each document has: documents x concepts."""
        return incidence @ self._of_keywords

    @cached_property
    def _of_keywords(self) -> csr_array:
        return self.cues.T.tocsr()

    def reach(self, incidence: csr_array) -> int:
        """At most how many concepts share a keyword with any one of the documents."""
        sharing = incidence.sign() @ np.diff(self._of_keywords.indptr)
        return min(int(sharing.max(initial=0)), len(self))

    def held_by(self, incidence: csr_array) -> csr_array:
        """1 where a document has a concept, but for concepts with no cue, which all have."""
        held = self.matches(incidence)
        held.data = (held.data >= self.needed[held.indices]).astype(float)
        held.eliminate_zeros()
        return held

    def presence(self, counts: csr_array, rarity: NDArray[np.float64]) -> csr_array:
        """How strongly each document has each concept: documents x concepts.

        A keyword's strength is (1 + ln count) * rarity, and a document's strengths are scaled to
        unit length. A concept's presence is the sum of its cues' strengths, or 0 with too few cues.
        """
        strength = counts.astype(float)
        strength.data = (1 + np.log(strength.data)) * rarity[strength.indices]
        strength.data /= np.repeat(np.sqrt(strength.power(2).sum(axis=1)), np.diff(strength.indptr))
        # One product gives both: the real part counts the cues, and the imaginary one adds them up.
        strength.data = 1 + 1j * strength.data
        present = self.matches(strength)
        present.data = present.data.imag * (present.data.real >= self.needed[present.indices])
        present.eliminate_zeros()
        return present

    def tally(self, incidence: csr_array, labels: NDArray[np.intp]) -> tuple[NDArray, NDArray]:
        """Each concept's support, and its counterexamples x(c): other classes' documents."""
        support, overall = np.zeros((2, len(self)), np.intp)
        for rows in batches(len(labels), self.reach(incidence)):
            held = self.held_by(incidence[rows]).tocoo()
            own = held.col[labels[rows][held.row] == self.owner[held.col]]
            support += np.bincount(own, minlength=len(self))
            overall += np.bincount(held.col, minlength=len(self))
        for top in np.flatnonzero(self.needed == 0):
            support[top], overall[top] = np.sum(labels == self.owner[top]), len(labels)
        return support, overall - support


def rarity_of(incidence: csr_array) -> NDArray[np.float64]:
    """Each keyword's inverse document frequency, 1 + ln((1 + N) / (1 + documents with it))."""
    return 1 + np.log((1 + incidence.shape[0]) / (1 + incidence.sum(axis=0)))


def batches(documents: int, concepts: int) -> Iterator[slice]:
    """Runs of documents whose terms with so many concepts each fit in memory."""
    size = max(1, _CELLS_AT_ONCE // max(concepts, 1))
    return (slice(start, start + size) for start in range(0, documents, size))


def columns_of(matrix: csr_array, row: int) -> NDArray[np.int32]:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


def as_lists(matrix: csr_array) -> list[list[int]]:
    columns = matrix.sorted_indices().indices.tolist()
    return [columns[start:end] for start, end in pairwise(matrix.indptr.tolist())]


def indicator(columns: NDArray[np.integer], width: int) -> csr_array:
    """The matrix with a 1 in column `columns[i]` of row i."""
    rows = len(columns)
    return csr_array((np.ones(rows), columns, np.arange(rows + 1)), (rows, width))


def as_matrix(rows: Sequence[Sequence[int]], width: int) -> csr_array:
    """A matrix with a 1 in the listed columns of each row."""
    columns = np.fromiter(chain.from_iterable(rows), np.int32)
    ends = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return csr_array((np.ones(len(columns)), columns, ends), (len(rows), width))
