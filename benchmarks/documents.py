"""The default document classifier against TF-IDF with word pairs and a linear SVM."""

import csv
import tracemalloc
from collections.abc import Callable
from functools import partial
from unittest.mock import patch
from zlib import crc32

import numpy as np
from sklearn.metrics import f1_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from benchmarks.measure import Table, quick, timed_on_both_clocks
from conceptviews import DocumentClassifier
from conceptviews.documents import corpus, generators, model
from conceptviews.documents.evaluation import svm_pipeline
from conceptviews.documents.surrogate import imitate
from conceptviews_shared.texts.words import WORDS
from tests.support.documents import corpus_of
from tests.support.reference_data import PROJECT, REFERENCE, unpacked

GROWTH = 10
LEADING = 5
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
DISTILBERT_TRAINING = 3000

Texts = tuple[list[str], list[str]]
"""Texts and their labels."""

concepts = partial(DocumentClassifier, abstain=False)
svm = partial(svm_pipeline, word_pairs=True)


def _columns(rows: list[tuple[str, str]]) -> Texts:
    rows = rows[:: 20 if quick() else 1]
    return [text for text, _ in rows], [label for _, label in rows]


def sst2() -> list[Texts]:
    files = (REFERENCE / f"texts/sst2/{part}.tsv" for part in ("train", "test"))
    lines = (file.read_text("utf-8").splitlines() for file in files)
    return [_columns([(line[:-2], line[-1]) for line in each]) for each in lines]


def ag_news(*, titles: bool) -> list[Texts]:
    with (REFERENCE / "texts/ag-news-test.csv").open(encoding="utf-8") as file:
        rows = [(title if titles else f"{title} {body}", n) for n, title, body in csv.reader(file)]
    return [_columns(rows[:6000]), _columns(rows[6000:])]


def docs10() -> Texts:
    files = sorted(unpacked("docs10.zip").glob("*/*.txt"))
    return _columns([(file.read_text("utf-8"), file.parent.name) for file in files])


def short_texts() -> dict[str, list[Texts]]:
    return {"SST-2": sst2(), "AG News": ag_news(titles=False), "AG titles": ag_news(titles=True)}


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


def accuracy(table: Table) -> None:
    def row(name: str, ours: float, theirs: float) -> None:
        measured, ahead = f"{ours:.3f} and {theirs:.3f}", 100 * (ours - theirs)
        table.row(f"Accuracy on {name}, against the SVM", measured, ahead, " points")

    for name, (train, test) in short_texts().items():
        row(name, *(each.fit(*train).score(*test) for each in (DocumentClassifier(), svm())))
    texts, labels = docs10()
    folds = PredefinedSplit(corpus_of(texts, labels).folds(2 if quick() else 10, seed=0))
    guesses = (cross_val_predict(each, texts, labels, cv=folds) for each in (concepts(), svm()))
    row("docs10", *(np.mean(guessed == labels) for guessed in guesses))


def rare_classes(table: Table) -> None:
    """One emotion against all the others, among the comments that have only one."""
    with (REFERENCE / "real/goemotions.csv").open(encoding="utf-8") as file:
        rows = {row["text"]: row["labels"] for row in csv.DictReader(file)}
    texts, labels = _columns([(text, label) for text, label in rows.items() if ";" not in label])
    for emotion in ("gratitude", "amusement"):
        has = np.array(labels) == emotion
        guesses = (cross_val_predict(each, texts, has) for each in (concepts(), svm()))
        ours, theirs = (f1_score(has, guessed) for guessed in guesses)
        measure = f"F1 for {emotion} ({has.mean():.0%} of GoEmotions), against the SVM"
        table.row(measure, f"{ours:.2f} and {theirs:.2f}", 100 * (ours - theirs), " points")


def explanations(table: Table) -> None:
    train, (texts, labels) = sst2()
    fitted = concepts().fit(*train)
    whole = fitted.score(texts, labels)
    with patch.object(generators, "PAIRED_WORDS", 0):
        unpaired = concepts().fit(*train).score(texts, labels)
        with patch.object(corpus, "PHRASES", WORDS), patch.dict(model.TOKENISERS, phrases=WORDS):
            single = concepts().fit(*train).score(texts, labels)
    for name, less in (("single words", single), ("the same without pairs", unpaired)):
        measured, gain = f"{whole:.3f} and {less:.3f}", 100 * (whole - less)
        table.row(f"Accuracy on SST-2, against {name}", measured, gain, " points")

    folds = PredefinedSplit(corpus_of(*train).folds(10, seed=0))
    paired = np.mean(cross_val_predict(concepts(), *train, cv=folds) == train[1])
    with patch.object(generators, "PAIRED_WORDS", 0):
        unpaired = np.mean(cross_val_predict(concepts(), *train, cv=folds) == train[1])
    measure = "Accuracy over ten folds of SST-2's training set, against the same without pairs"
    measured, gain = f"{paired:.3f} and {unpaired:.3f}", 100 * (paired - unpaired)
    table.row(measure, measured, gain, " points")

    trained, same = fitted._model, 0
    for run in model.score(trained, trained.count(texts)):
        for terms, decision in zip(run.terms, run.predicted, strict=True):
            leading = np.argsort(-terms.data)[:LEADING]
            owners = trained.concepts.owner[terms.indices[leading]]
            same += np.bincount(owners, terms.data[leading], 2).argmax() == decision
    measure = f"Decisions on SST-2 that the {LEADING} largest terms, of any class, give alone"
    table.row(measure, f"{same:,} of {len(texts):,}", 100 * same / len(texts), "%")

    sure, right = fitted.predict_proba(texts).max(axis=1), fitted.predict(texts) == labels
    error = np.abs(np.bincount((sure * 10).astype(int), sure - right)).sum() / len(sure)
    measured = f"{sure.mean():.3f} sure, {right.mean():.3f} right"
    table.row("Calibration error on SST-2, over ten bins", measured, error, "")


def distilbert_says(texts: list[str]) -> np.ndarray:
    """Its classes. They take minutes, and are kept."""
    kept = PROJECT / ".cache" / f"distilbert-{crc32(''.join(texts).encode()):x}.npy"
    if not kept.exists():
        from transformers import pipeline

        classify = pipeline("text-classification", DISTILBERT)
        order = np.argsort([len(text) for text in texts])
        answers = classify([texts[row] for row in order], batch_size=32)
        kept.parent.mkdir(exist_ok=True)
        np.save(kept, np.array([each["label"] == "POSITIVE" for each in answers])[order.argsort()])
    return np.load(kept).astype(int)


def fidelity(table: Table) -> None:
    (train, _), (test, _) = sst2()
    train, test = (train[:40], test[:40]) if quick() else (train[:DISTILBERT_TRAINING], test)
    taught, asked = distilbert_says(train), distilbert_says(test)
    within = imitate(test, asked, ["negative", "positive"])
    assert within
    across = (each.fit(train, taught).score(test, asked) for each in (concepts(), svm()))
    for how, (ours, theirs) in {
        f"fitted on {len(train):,} training sentences": across,
        "over five folds of the test sentences": (within.fidelity, within.svm_fidelity),
    }.items():
        measured = f"{ours:.3f} and {theirs:.3f}; one class gives {within.chance:.3f}"
        measure = f"Fidelity to DistilBERT, {how}, against the SVM"
        table.row(measure, measured, 100 * (ours - theirs), " points")


def cpu_seconds(
    first: Callable[[], object], second: Callable[[], object], runs: int
) -> list[float]:
    times = timed_on_both_clocks({"first": first, "second": second}, runs)
    return list(times["CPU time"].values())


def speed(table: Table) -> None:
    corpora = {name: train for name, (train, _) in short_texts().items()} | {"docs10": docs10()}
    concepts().fit(*corpora["AG titles"])
    for name, train in corpora.items():
        rivals = (partial(each.fit, *train) for each in (concepts(), svm()))
        ours, theirs = cpu_seconds(*rivals, runs=1 if quick() else 3)
        measure = f"Training on {name}, calibration included, against the SVM"
        table.row(measure, f"{ours:.2f} s and {theirs:.2f} s", ours / theirs)
    for name in ("SST-2", "docs10"):
        large, small = (partial(concepts().fit, *c) for c in (grown(*corpora[name]), corpora[name]))
        longer, shorter = cpu_seconds(large, small, runs=1)
        measure = f"Time for {GROWTH} times {name}"
        table.row(measure, f"{longer:.1f} s and {shorter:.2f} s", longer / shorter)


def memory(table: Table) -> None:
    train, _ = sst2()
    low, high = (peak_bytes(partial(concepts().fit, *each)) for each in (train, grown(*train)))
    measure = f"Memory for {GROWTH} times SST-2"
    table.row(measure, f"{high / 2**20:.0f} MB and {low / 2**20:.0f} MB", high / low)


def main() -> None:
    table = Table("Documents")
    for part in (accuracy, rare_classes, explanations, fidelity, speed, memory):
        part(table)


if __name__ == "__main__":
    main()
