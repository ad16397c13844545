"""The default document classifier's training: against the SVM pipeline, and as the corpus grows."""

import tracemalloc
from collections.abc import Callable
from functools import partial
from zlib import crc32

import numpy as np

from benchmarks.measure import Table, paired, quick, seconds
from conceptviews import DocumentClassifier
from conceptviews.documents.baseline import svm_pipeline
from tests.support.reference_data import unpacked

GROWTH = 10


def grown(texts: list[str], labels: list[str]) -> tuple[list[str], list[str]]:
    """More documents of the same lengths, each made of the halves of two of its class.

    Plain copies would bring no new word, so in each round a tenth of the words is spelled anew.
    """
    rng, halves = np.random.default_rng(0), []
    for text in texts:
        words = text.split()
        halves.append((words[: len(words) // 2], words[len(words) // 2 :]))
    classmates = {label: np.flatnonzero(np.array(labels) == label) for label in set(labels)}
    more = list(texts)
    for turn in range(1, GROWTH):
        for (first, _), label in zip(halves, labels, strict=True):
            words = first + halves[rng.choice(classmates[label])][1]
            more.append(" ".join(w if crc32(w.encode()) % 10 else f"v{turn}{w}" for w in words))
    return more, labels * GROWTH


def peak_bytes(work: Callable[[], object]) -> int:
    """What `work` itself allocates. A process's size would hide it behind the libraries."""
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def main() -> None:
    files = sorted(unpacked("docs10.zip").glob("*/*.txt"))[:: 20 if quick() else 1]
    texts = [file.read_text("utf-8") for file in files]
    corpus = texts, [file.parent.name for file in files]
    larger = grown(*corpus)
    small, large = (partial(DocumentClassifier().fit, *each) for each in (corpus, larger))
    table = Table("Documents")

    small()
    ours, theirs = paired(small, partial(svm_pipeline().fit, *corpus), runs=1 if quick() else 5)
    measure = f"Training on {len(texts):,} documents, tuning included, against TF-IDF and an SVM"
    table.row(measure, f"{ours:.2f} s and {theirs:.2f} s", ours / theirs, at_most=5)

    longer = seconds(large)
    measure = f"Time for {GROWTH} times the documents"
    table.row(measure, f"{longer:.1f} s and {ours:.2f} s", longer / ours, at_most=15)

    low, high = peak_bytes(small), peak_bytes(large)
    measure = f"Memory for {GROWTH} times the documents"
    table.row(measure, f"{high / 2**20:.0f} MB and {low / 2**20:.0f} MB", high / low, at_most=15)


if __name__ == "__main__":
    main()
