"""The documents service's steps. Training's libraries load only where a step trains."""

import json
from functools import partial
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from conceptviews.documents.corpus import Corpus, read_corpus, write_corpus
from conceptviews.documents.excerpts import EXPLAINED_DOCUMENTS, excerpt
from conceptviews.documents.explanations import explain
from conceptviews.documents.folds import assign_folds
from conceptviews.documents.job import messages
from conceptviews.documents.job.auditing import read_audit, view_folds
from conceptviews.documents.job.reading import read_training, read_unlabelled
from conceptviews.documents.job.reports import report_evaluation, report_predictions
from conceptviews.documents.model import Model
from conceptviews.documents.model_file import model_bytes, read_model
from conceptviews.documents.options import Recipe
from conceptviews.documents.results import (
    Contender,
    Evaluation,
    Excerpts,
    FoldResult,
    Imitation,
    Predictions,
    TrainedClassifier,
)
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.text_folders import UNDECODABLE
from conceptviews_shared.messages.base import Artifact, Outputs, Part
from conceptviews_shared.messages.views import ObjectList
from conceptviews_shared.records import notice_of
from conceptviews_shared.runtime.steps import StepContext, step_table


def read_documents(step: messages.ReadDocuments, context: StepContext) -> messages.ReadCorpus:
    corpus, notices = read_training(step.source, step.columns, context)
    return messages.ReadCorpus(
        corpus=context.store.put(partial(write_corpus, corpus)),
        distinct=len(set(corpus.fingerprints)),
        notices=notices,
    )


def extract_keywords(step: messages.ExtractKeywords, context: StepContext) -> messages.YakeKeywords:
    from conceptviews.documents.keywords import yake_keywords

    corpus = read_corpus(context.store.path(step.corpus))
    if step.without:
        corpus = corpus.subset(~_held_out(corpus, step.without))
    return messages.YakeKeywords(of_classes=yake_keywords(corpus, step.count))


def train_classifier(step: messages.TrainClassifier, context: StepContext) -> Outputs:
    from conceptviews.documents.training import training_notices

    corpus = read_corpus(context.store.path(step.corpus))
    model = _train(corpus, step.recipe, step.yake, context)
    own = training_notices([model.training], model.classes, step.recipe.min_support)
    result = TrainedClassifier(
        **dict(model.training),
        documents=len(model.documents),
        classes=list(model.classes),
        notices=step.notices + own,
    )
    return Outputs(
        files={
            "result.json": context.store.put_message(result),
            messages.MODEL_FILE: context.store.put_bytes(model_bytes(model)),
        }
    )


def classify(step: messages.ClassifyDocuments, context: StepContext) -> messages.Classified:
    model = read_model(context.store.path(step.model.artifact), step.model.name)
    if step.abstain is not None:
        model = model.abstaining(step.abstain)
    found = read_unlabelled(step.files, step.names, step.columns, context)
    names = [document.name for document in found if document.text is not None]
    texts = [document.text for document in found if document.text is not None]
    if not texts:
        raise BadInput(f"{step.files[0].name}: there is no text to classify")
    predictions = []
    for prediction in explain(model, names, texts, step.top):
        predictions.append(prediction)
        context.progress(len(predictions), len(texts))
    result = Predictions(
        classifier=model.training.classifier,
        predictions=predictions,
        notices=notice_of("undecodable", UNDECODABLE, [d.name for d in found if d.text is None]),
    )
    excerpts = Excerpts(texts=list(map(excerpt, texts[:EXPLAINED_DOCUMENTS], predictions)))
    return messages.Classified(
        result=context.store.put_message(result), texts=context.store.put_message(excerpts)
    )


def try_fold(step: messages.TryFold, context: StepContext) -> FoldResult:
    from conceptviews.documents.baseline import predict_by_svm
    from conceptviews.documents.evaluation import try_model

    corpus = read_corpus(context.store.path(step.corpus))
    held_out = _held_out(corpus, step.fold)
    training = corpus.subset(~held_out)
    if step.recipe:
        return try_model(_train(training, step.recipe, step.yake, context), corpus, held_out)
    return FoldResult(
        documents=np.flatnonzero(held_out).tolist(),
        predicted=predict_by_svm(training, corpus.subset(held_out).texts, step.fold.seed).tolist(),
        training=None,
        contributions=[],
    )


def summarise_folds(step: messages.SummariseFolds, context: StepContext) -> Evaluation:
    from conceptviews.documents.evaluation import accuracy_of, add_up
    from conceptviews.documents.training import training_notices

    corpus = read_corpus(context.store.path(step.corpus))
    results, notices = {}, list(step.notices)
    for contender, folds in step.results.items():
        result = add_up(corpus, [context.store.get_message(fold, FoldResult) for fold in folds])
        if part := step.audits.get(contender):
            audit = read_audit(part, corpus.names, context.store)
            result = result.model_copy(update={"audit": audit})
        results[contender] = result
        if result.training:
            notices += training_notices(result.training, corpus.classes, step.min_support)
    return Evaluation(
        documents=len(corpus.names),
        duplicates=len(corpus.names) - len(set(corpus.fingerprints)),
        classes=list(corpus.classes),
        folds=step.folds,
        accuracy=dict.fromkeys(get_args(Contender))
        | {contender: accuracy_of(result) for contender, result in results.items()},
        classifiers=results,
        notices=notices,
    )


def draw_classes(step: messages.DrawClasses, context: StepContext) -> messages.ClassDiagrams:
    from conceptviews.documents.diagrams import class_diagrams

    corpus = read_corpus(context.store.path(step.corpus))
    results = context.store.get_message(step.evaluation, Evaluation).classifiers
    return messages.ClassDiagrams(
        of_classifiers={name: class_diagrams(corpus, result) for name, result in results.items()}
    )


def imitate_model(step: messages.ImitateModel, context: StepContext) -> Part:
    from conceptviews.documents.surrogate import imitate

    view, texts = context.view(step.view), json.loads(context.store.get_bytes(step.texts))
    found = imitate(texts, view.predictions, view.classes, step.seed)
    shown = found and found.disagreements + [row for c in found.classes for row in c.examples]
    return Part(
        summary=context.store.put_message(Imitation(concepts=found)),
        pictured=context.store.put_message(ObjectList(indices=shown or [])),
    )


def _held_out(corpus: Corpus, fold: messages.Fold) -> NDArray[np.bool_]:
    return assign_folds(corpus, fold.count, fold.seed) == fold.index


def _train(corpus: Corpus, recipe: Recipe, yake: Artifact | None, context: StepContext) -> Model:
    from conceptviews.documents.training import train

    keywords = context.store.get_message(yake, messages.YakeKeywords).of_classes if yake else None
    return train(corpus, recipe, keywords)


STEPS = step_table(
    read_documents,
    extract_keywords,
    train_classifier,
    classify,
    try_fold,
    view_folds,
    summarise_folds,
    draw_classes,
    imitate_model,
    report_evaluation,
    report_predictions,
)
