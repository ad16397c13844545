"""Labelled documents, and their file between steps."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conceptviews.documents.results import Contender
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Notice, some_of
from conceptviews_shared.stats.splits import folds
from conceptviews_shared.stats.units import Units
from conceptviews_shared.texts.phrases import PHRASES
from conceptviews_shared.texts.words import WORDS, KeywordCounts, plain

MAX_CLASSES = 500


@dataclass(frozen=True)
class Corpus:
    names: Sequence[str]
    texts: Sequence[str]
    labels: NDArray[np.intp]
    classes: Sequence[str]
    """In a training fold, a class may have no document."""
    fingerprints: NDArray[np.uint64]
    """Equal for texts that differ only in letter case and spacing."""

    @classmethod
    def of(
        cls, names: Sequence[str], texts: Sequence[str], labels: ArrayLike, classes: list[str]
    ) -> Self:
        hashes = np.frombuffer(b"".join(map(_fingerprint, texts)), "<u8")
        return cls(names, texts, np.asarray(labels, np.intp), classes, hashes)

    @classmethod
    def read(cls, file: Path) -> Self:
        names, texts, labels, classes, hashes = json.loads(file.read_bytes())
        return cls(names, texts, np.array(labels), classes, np.array(hashes, np.uint64))

    def to_json(self) -> bytes:
        labels, hashes = self.labels.tolist(), self.fingerprints.tolist()
        return json.dumps([self.names, self.texts, labels, self.classes, hashes]).encode()

    @cached_property
    def distinct(self) -> int:
        """The number of different texts."""
        return len(np.unique(self.fingerprints))

    @cached_property
    def words(self) -> KeywordCounts:
        return WORDS.count(self.texts)

    @cached_property
    def phrases(self) -> KeywordCounts:
        """Words, negated words and phrases."""
        return PHRASES.count(self.texts)

    def keywords(self, classifier: Contender) -> KeywordCounts:
        """All that this classifier could choose."""
        return self.phrases if classifier == "default" else self.words

    def folds(self, count: int, seed: int) -> NDArray[np.intp]:
        """Each document's stratified fold, whatever their order. Duplicates share a fold."""
        texts = np.unique(self.fingerprints, return_inverse=True)[1]
        return folds(Units(texts), self.labels, count, seed)

    def subset(self, chosen: NDArray[np.bool_]) -> "Corpus":
        rows = np.flatnonzero(chosen).tolist()
        names, texts = [self.names[row] for row in rows], [self.texts[row] for row in rows]
        return Corpus(names, texts, self.labels[rows], self.classes, self.fingerprints[rows])


def _fingerprint(text: str) -> bytes:
    return blake2b(b" ".join(plain(text).encode(errors="replace").split()), digest_size=8).digest()


def check_classes(classes: Sequence[str], name: str, left_out: Sequence[Notice] = ()) -> None:
    if not 2 <= len(classes) <= MAX_CLASSES:
        amount = "one class" if len(classes) == 1 else f"{len(classes):,}"
        found = f"{amount} ({some_of(classes)})" if classes else "none"
        problem = f"{name}: training needs text in 2 to {MAX_CLASSES} classes, but found {found}."
        raise BadInput(" ".join([problem, *(notice.message for notice in left_out)]))
