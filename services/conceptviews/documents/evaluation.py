"""Cross-validation: one fold, and what the folds add up to."""

from collections.abc import Sequence
from itertools import compress
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from conceptviews.documents.corpus import Corpus
from conceptviews.documents.explanations import explain
from conceptviews.documents.model import Model, score
from conceptviews.documents.results import (
    ClassifierResult,
    ClassifierSummary,
    ClassResult,
    Contribution,
    FoldResult,
    LatticeSize,
    Misclassified,
)
from conceptviews.documents.top_concepts import top_concepts

REASONS_OF_MISTAKE = 5


def try_model(
    model: Model, corpus: Corpus, held_out: NDArray[np.bool_], *, explained: bool = True
) -> FoldResult:
    """Unless `explained`, it lists no mistakes, whose reasons cost a second pass."""
    concepts, rows = model.concepts, np.flatnonzero(held_out).tolist()
    totals, predicted = np.zeros(len(concepts)), []
    probabilities: list[list[float]] = []
    for run in score(model, model.count(corpus.texts[row] for row in rows)):
        predicted += run.predicted.tolist()
        probabilities += run.probabilities.tolist() if model.temperature else []
        totals += run.terms.sum(axis=0)
    wrong = list(compress(rows, corpus.labels[rows] != predicted))
    sizes = concepts.sizes
    return FoldResult(
        documents=rows,
        predicted=predicted,
        probabilities=probabilities or None,
        mistakes=_mistakes(model, corpus, wrong) if explained else [],
        training=model.training,
        contributions=[
            Contribution(
                class_=concepts.owner[concept],
                keywords=[model.keywords[cue] for cue in concepts.cues_of(concept)],
                match="all" if concepts.needed[concept] == sizes[concept] else "any",
                contribution=totals[concept],
            )
            for concept in np.flatnonzero(totals * sizes).tolist()
        ],
    )


def _mistakes(model: Model, corpus: Corpus, rows: list[int]) -> list[Misclassified]:
    names, texts = [corpus.names[row] for row in rows], [corpus.texts[row] for row in rows]
    return [
        Misclassified(**dict(prediction), label=corpus.classes[corpus.labels[row]], document=row)
        for row, prediction in zip(
            rows, explain(model, names, texts, REASONS_OF_MISTAKE), strict=True
        )
    ]


def _sureness(mistake: Misclassified) -> float:
    rival = mistake.runner_up.score if mistake.runner_up else 0
    return mistake.probability or (1 - rival / mistake.score if mistake.score else 0)


def add_up(corpus: Corpus, folds: Sequence[FoldResult]) -> ClassifierResult:
    confusion = np.zeros((len(corpus.classes), len(corpus.classes) + 1), int)
    for fold in folds:
        # "No evidence" is -1, which is the last column.
        for label, guess in zip(corpus.labels[fold.documents], fold.predicted, strict=True):
            confusion[label, guess] += 1
    actual, predicted, right = confusion.sum(axis=1), confusion.sum(axis=0), confusion.diagonal()
    trainings = [fold.training for fold in folds if fold.training]
    on_edges = [a for each in trainings if (a := each.held_out_edge_accuracy) is not None]
    top = top_concepts(corpus, folds)
    return ClassifierResult(
        fold_accuracy=[np.mean(corpus.labels[fold.documents] == fold.predicted) for fold in folds],
        no_evidence=predicted[-1],
        confusion=confusion.tolist(),
        classes=[
            ClassResult(
                class_=name,
                documents=actual[label],
                precision=right[label] / predicted[label] if predicted[label] else None,
                recall=right[label] / actual[label],
                lattice=_mean_size(trainings, label) if trainings else None,
                top_concepts=top[label],
            )
            for label, name in enumerate(corpus.classes)
        ],
        training=trainings,
        held_out_edge_accuracy=fmean(on_edges) if on_edges else None,
        mistakes=sorted((m for fold in folds for m in fold.mistakes), key=_sureness, reverse=True),
    )


def accuracy_of(result: ClassifierResult) -> float:
    return float(np.trace(result.confusion) / np.sum(result.confusion))


def _mean_size(trainings: Sequence[ClassifierSummary], label: int) -> LatticeSize:
    sizes = [training.lattices[label] for training in trainings]
    covers = [size.covers for size in sizes if size.covers is not None]
    return LatticeSize(
        concepts=round(fmean(size.concepts for size in sizes)),
        covers=round(fmean(covers)) if covers else None,
        min_support=max(size.min_support for size in sizes),
    )
