"""Labelled documents with their words counted, and their file between steps."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from conceptviews.documents.notices import listed
from conceptviews.documents.words import WordCounts, count_words, plain
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Notice
from conceptviews_shared.views.npz import write_npz

MAX_CLASSES = 500
FORMAT = 1


@dataclass(frozen=True)
class Corpus:
    names: Sequence[str]
    texts: Sequence[str]
    labels: NDArray[np.intp]
    classes: Sequence[str]
    """In a training fold, a class may have no document."""
    words: WordCounts
    fingerprints: NDArray[np.uint64]
    """Equal for texts that differ only in letter case and spacing."""

    @classmethod
    def of(
        cls, names: Sequence[str], texts: Sequence[str], labels: ArrayLike, classes: list[str]
    ) -> Self:
        hashes = b"".join(map(_fingerprint, texts))
        numbers = np.asarray(labels, np.intp)
        return cls(names, texts, numbers, classes, count_words(texts), np.frombuffer(hashes, "<u8"))

    def subset(self, chosen: NDArray[np.bool_]) -> "Corpus":
        rows = np.flatnonzero(chosen).tolist()
        return Corpus(
            [self.names[row] for row in rows],
            [self.texts[row] for row in rows],
            self.labels[rows],
            self.classes,
            WordCounts(self.words.columns, self.words.counts[rows]),
            self.fingerprints[rows],
        )


def _fingerprint(text: str) -> bytes:
    return blake2b(b" ".join(plain(text).encode(errors="replace").split()), digest_size=8).digest()


def check_classes(classes: Sequence[str], name: str, left_out: Sequence[Notice] = ()) -> None:
    if not 2 <= len(classes) <= MAX_CLASSES:
        found = f"{len(classes):,} ({listed(classes)})" if classes else "none"
        problem = f"{name}: training needs text in 2 to {MAX_CLASSES} classes, but found {found}."
        raise BadInput(" ".join([problem, *(notice.message for notice in left_out)]))


def write_corpus(corpus: Corpus, path: Path) -> None:
    strings = json.dumps([corpus.names, corpus.texts, corpus.classes, list(corpus.words.columns)])
    counts = corpus.words.counts
    arrays = {"data": counts.data, "indices": counts.indices, "indptr": counts.indptr}
    arrays |= {"labels": corpus.labels, "fingerprints": corpus.fingerprints}
    write_npz(path, {"format": FORMAT, "strings": np.frombuffer(strings.encode(), "u1"), **arrays})


def read_corpus(path: Path) -> Corpus:
    with np.load(path) as file:
        if file["format"] > FORMAT:
            raise BadInput("the documents were read by a newer release of conceptviews")
        names, texts, classes, words = json.loads(file["strings"].tobytes())
        counts = csr_array(
            (file["data"], file["indices"], file["indptr"]), (len(names), len(words))
        )
        counted = WordCounts({word: column for column, word in enumerate(words)}, counts)
        return Corpus(names, texts, file["labels"], classes, counted, file["fingerprints"])
