"""Cross-validation: one fold, what the folds add up to, and the baseline of TF-IDF and an SVM."""

from collections.abc import Sequence
from itertools import compress
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import confusion_matrix
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from conceptviews.documents.corpus import Corpus
from conceptviews.documents.explanations import explain
from conceptviews.documents.model import UNDECIDED, Model, score
from conceptviews.documents.results import (
    NO_EVIDENCE,
    AuditedMistakes,
    ClassifierResult,
    ClassifierSummary,
    ClassResult,
    FoldResult,
    LatticeSize,
    Misclassified,
)
from conceptviews.documents.top_concepts import top_concepts
from conceptviews_shared.texts.words import WORD
from conceptviews_shared.views.view import UNLABELLED, View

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
    wrong = list(compress(rows, corpus.labels[rows] != predicted)) if explained else []
    names, texts = [corpus.names[row] for row in wrong], [corpus.texts[row] for row in wrong]
    reasons = explain(model, names, texts, REASONS_OF_MISTAKE) if wrong else []
    return FoldResult(
        documents=rows,
        predicted=predicted,
        probabilities=probabilities,
        training=model.training,
        contributions=[
            (model.concept(at), totals[at])
            for at in np.flatnonzero(totals * concepts.sizes).tolist()
        ],
        mistakes=[
            Misclassified(**dict(each), label=corpus.classes[corpus.labels[row]], document=row)
            for row, each in zip(wrong, reasons, strict=True)
        ],
    )


def _sureness(mistake: Misclassified) -> float:
    rival = mistake.runner_up.score if mistake.runner_up else 0
    return mistake.probability or (1 - rival / mistake.score if mistake.score else 0)


def _answers(corpus: Corpus, folds: Sequence[FoldResult]) -> NDArray[np.intp]:
    """Each document's class, from the fold that held it out."""
    predicted = np.empty_like(corpus.labels)
    for fold in folds:
        predicted[fold.documents] = fold.predicted
    return predicted


def add_up(
    corpus: Corpus, folds: Sequence[FoldResult], audit: AuditedMistakes | None
) -> ClassifierResult:
    columns = [*range(len(corpus.classes)), UNDECIDED]
    confusion = confusion_matrix(corpus.labels, _answers(corpus, folds), labels=columns)[:-1]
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
        audit=audit,
    )


def _mean_size(trainings: Sequence[ClassifierSummary], label: int) -> LatticeSize:
    sizes = [training.lattices[label] for training in trainings]
    covers = [size.covers for size in sizes if size.covers is not None]
    return LatticeSize(
        concepts=round(fmean(size.concepts for size in sizes)),
        covers=round(fmean(covers)) if covers else None,
        min_support=max(size.min_support for size in sizes),
    )


def held_out_view(corpus: Corpus, folds: Sequence[FoldResult]) -> View:
    """Each document's held-out answer, its label and its length."""
    size, predicted = len(corpus.texts), _answers(corpus, folds)
    classes = (*corpus.classes, *([NO_EVIDENCE] if UNDECIDED in predicted else []))
    # Copies of a text share its fate, and would confirm each other. Only the first takes part.
    labels = np.full(size, UNLABELLED)
    _, first = np.unique(corpus.fingerprints, return_index=True)
    labels[first] = corpus.labels[first]
    return View.unchecked(
        np.empty((size, 0), np.float32),
        classes=classes,
        stored_predictions=predicted % len(classes),
        labels=labels,
        columns={"length in characters": np.fromiter(map(len, corpus.texts), float)},
    )


def svm_pipeline(seed: int = 0, *, word_pairs: bool = False) -> Pipeline:
    """It gets our words, since scikit-learn's own are whole clauses in Chinese and Japanese."""
    lengths = 1, 2 if word_pairs else 1
    tfidf = TfidfVectorizer(token_pattern=WORD.pattern, sublinear_tf=True, ngram_range=lengths)
    return make_pipeline(tfidf, LinearSVC(random_state=seed))


def predict_by_svm(
    training: Corpus, texts: Sequence[str], seed: int, *, word_pairs: bool = False
) -> NDArray[np.intp]:
    pipeline = svm_pipeline(seed, word_pairs=word_pairs)
    words_of = pipeline[0].build_analyzer()
    # A fold of a tiny corpus may have nothing to tell apart, which scikit-learn refuses.
    if len(set(training.labels)) == 1 or not any(map(words_of, training.texts)):
        return np.full(len(texts), np.bincount(training.labels).argmax())
    return pipeline.fit(training.texts, training.labels).predict(texts)
