"""The steps of the document classifiers, and the analysis that imitates a text model with one."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import NDArray

from conceptviews.documents.results import (
    NO_EVIDENCE,
    AuditedMistakes,
    Contender,
    Evaluation,
    FoldResult,
    Imitation,
    Predictions,
    Recipe,
    TrainedClassifier,
)
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.files.text import UNDECODABLE
from conceptviews_shared.messages.base import Artifact, Outputs, Part
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.messages.views import ObjectList
from conceptviews_shared.records import Notice, Record, Seed, notice_of
from conceptviews_shared.runtime.analyses import Case, analysis
from conceptviews_shared.runtime.artifacts import Stored, Texts
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.storage.store import Store
from conceptviews_shared.views.view import View

if TYPE_CHECKING:
    from conceptviews.documents.corpus import Corpus
    from conceptviews.documents.reading import Source

Keywords = Stored[list[list[str]]]
"""Those of each class."""


class ReadCorpus(Record):
    corpus: Artifact
    distinct: int
    """How many different texts it has."""
    notices: list[Notice]


class Fold(Record):
    """One of `count` parts of a corpus, which is held out of training."""

    index: int
    count: int
    seed: Seed

    def of(self, corpus: "Corpus") -> NDArray[np.bool_]:
        return corpus.folds(self.count, self.seed) == self.index


def _trains_a_network(message: Any) -> bool:
    return message.recipe is not None and message.recipe.classifier == "edge"


def _corpus(file: Path) -> "Corpus":
    from conceptviews.documents.corpus import Corpus

    return Corpus.read(file)


def _source(upload: Upload, context: StepContext) -> "Source":
    from conceptviews.documents.reading import Source

    path = context.store.path(upload.artifact)
    return Source(path, upload.name, upload.folder, context.settings, context.scratch)


@step("reading documents")
def read_documents(source: Upload, columns: Columns, context: StepContext) -> ReadCorpus:
    from conceptviews.documents.reading import read_training

    corpus, notices = read_training(_source(source, context), columns, context.progress)
    stored = context.keep(corpus.to_json())
    return ReadCorpus(corpus=stored, distinct=corpus.distinct, notices=notices)


@step("extracting keywords")
def extract_keywords(file: Path, without: Fold | None, count: int) -> list[list[str]]:
    """A step of its own, since it is slow and three classifiers share it."""
    from conceptviews.documents.keywords import yake_keywords

    corpus = _corpus(file)
    return yake_keywords(corpus.subset(~without.of(corpus)) if without else corpus, count)


@step("training", framework=_trains_a_network)
def train_classifier(
    file: Path,
    recipe: Recipe,
    keywords: Keywords | None,
    notices: list[Notice],
    context: StepContext,
) -> Outputs:
    from conceptviews.documents.model_file import model_bytes
    from conceptviews.documents.training import train, training_notices

    model = train(_corpus(file), recipe, keywords)
    result = TrainedClassifier(
        **dict(model.training),
        documents=len(model.documents),
        classes=list(model.classes),
        notices=notices + training_notices([model.training], model.classes, recipe.min_support),
    )
    return context.outputs({"result.json": result, "model.json": model_bytes(model)})


@step("classifying")
def classify(
    model: Upload,
    files: list[Upload],
    names: list[str],
    columns: Columns,
    top: int | None,
    abstain: bool | None,
    report: bool,
    context: StepContext,
) -> Outputs:
    """`names` are the files' paths, which unlike an upload's name count towards the key."""
    from conceptviews.documents.explanations import explain
    from conceptviews.documents.model_file import read_model
    from conceptviews.documents.reading import read_unlabelled

    classifier = read_model(context.store.path(model.artifact), model.name)
    if abstain is not None:
        classifier = classifier.abstaining(abstain)
    found = read_unlabelled([_source(file, context) for file in files], columns, context.progress)
    readable = [document.name for document in found if document.text is not None]
    texts = [document.text for document in found if document.text is not None]
    if not texts:
        raise BadInput(f"{names[0]}: there is no text to classify")
    predictions = []
    for prediction in explain(classifier, readable, texts, top):
        predictions.append(prediction)
        context.progress(len(predictions), len(texts))
    result = Predictions(
        classifier=classifier.training.classifier,
        predictions=predictions,
        notices=notice_of("undecodable", UNDECODABLE, [d.name for d in found if d.text is None]),
    )
    if not report:
        return context.outputs({"result.json": result})
    from conceptviews.documents.page.reports import prediction_report

    page = prediction_report(model.filename, result, texts)
    return context.outputs({"result.json": result, "report.html": page})


@step("training and testing", framework=_trains_a_network)
def try_fold(
    file: Path, fold: Fold, recipe: Recipe | None, keywords: Keywords | None, required: bool
) -> FoldResult:
    """With no recipe, it tries TF-IDF and a linear SVM. Only a `required` one can fail the job."""
    from conceptviews.documents.evaluation import predict_by_svm, try_model
    from conceptviews.documents.training import train

    corpus = _corpus(file)
    held_out = fold.of(corpus)
    training = corpus.subset(~held_out)
    if recipe:
        try:
            return try_model(train(training, recipe, keywords), corpus, held_out)
        except BadInput as error:
            if required:
                raise
            return FoldResult(documents=[], predicted=[], refusal=str(error))
    predicted = predict_by_svm(training, corpus.subset(held_out).texts, fold.seed)
    return FoldResult(documents=np.flatnonzero(held_out).tolist(), predicted=predicted.tolist())


@step("collecting the held-out answers")
def collect_answers(
    file: Path, folds: list[Stored[FoldResult]], context: StepContext
) -> tuple[Artifact, Artifact] | None:
    """A stored view of the answers and its texts, if every fold has answers."""
    from conceptviews.documents.evaluation import held_out_view

    if any(fold.refusal for fold in folds):
        return None
    corpus = _corpus(file)
    return context.keep(held_out_view(corpus, folds)), context.keep(corpus.texts)


@step("writing the report")
def report_evaluation(
    name: str,
    file: Path,
    folds: dict[Contender, list[Stored[FoldResult]]],
    audits: dict[Contender, Part | None],
    min_support: int,
    notices: list[Notice],
    context: StepContext,
) -> Outputs:
    from conceptviews.documents.evaluation import add_up
    from conceptviews.documents.page.reports import evaluation_report
    from conceptviews.documents.training import training_notices

    corpus, results = _corpus(file), {}
    for contender, tried in folds.items():
        if refusals := [fold.refusal for fold in tried if fold.refusal]:
            notices += notice_of("left-out", f"Left out the {contender} classifier", refusals[:1])
            continue
        part = audits.get(contender)
        audit = _audited_mistakes(part, corpus.names, context.store) if part else None
        results[contender] = result = add_up(corpus, tried, audit)
        if result.training:
            notices += training_notices(result.training, corpus.classes, min_support)
    evaluation = Evaluation(
        documents=len(corpus.names),
        duplicates=len(corpus.names) - corpus.distinct,
        classes=list(corpus.classes),
        folds=len(tried),
        accuracy=dict.fromkeys(get_args(Contender))
        | {contender: result.accuracy for contender, result in results.items()},
        classifiers=results,
        notices=notices,
    )
    page = evaluation_report(name, corpus, evaluation)
    return context.outputs({"result.json": evaluation, "report.html": page})


def _audited_mistakes(audit: Part, names: Sequence[str], store: Store) -> AuditedMistakes:
    summary = json.loads(store.get_bytes(audit.summary))
    members = json.loads(store.get_bytes(audit.intermediates["members"]))
    for group in summary["slices"]:
        group["members"] = [names[row] for row in members[group["id"]]]
        # No document is labelled so, and this condition holds for all.
        group["conditions"] = [c for c in group["conditions"] if c != f"class is not {NO_EVIDENCE}"]
        group["examples"] = group["examples"]["failing"]
    return AuditedMistakes.model_validate(summary, extra="ignore")


@step("fitting concepts to its answers")
def imitate_model(view: View, texts: Texts, seed: Seed, context: StepContext) -> Part:
    from conceptviews.documents.surrogate import imitate

    found = imitate(texts, view.predictions, view.classes, seed)
    shown = found and found.disagreements + [row for c in found.classes for row in c.examples]
    return context.part(Imitation(concepts=found), pictured=ObjectList(indices=shown or []))


@analysis(
    "the words behind a text model's answers",
    Imitation,
    page="surrogate",
    needs=["texts"],
    absent={"text_concepts": None},
)
async def text_concepts(case: Case) -> Part:
    return await imitate_model(case.view, case.extracted.texts, case.seed)
