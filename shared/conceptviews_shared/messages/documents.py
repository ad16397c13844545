"""The documents service's jobs and steps. What they give is in `document_results.py`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from conceptviews_shared.messages.base import Artifact, Message, Notice, Seed, Step
from conceptviews_shared.messages.diagram import Diagram
from conceptviews_shared.messages.document_results import (
    Classifier,
    Contender,
    Evaluation,
    FoldResult,
    KeywordSource,
)
from conceptviews_shared.messages.sources import File, Upload

Folds = Annotated[int, Field(ge=2, le=100)]
Top = Annotated[int, Field(ge=1, le=1_000_000)]


class ClassifierOptions(Message):
    keywords: KeywordSource | None = None
    """For all but the default classifier, which ranks by chi². YAKE unless told."""
    keywords_per_class: int | None = Field(None, ge=1, le=2000)
    """Unless told, 10 by YAKE and 25 by chi², and the default classifier chooses."""
    min_support: int = Field(0, ge=0, le=1_000_000)
    """The fewest documents of its class that a concept may have."""
    max_counterexamples: int = Field(20, ge=0, le=1_000_000)
    """The lazy score's k."""
    seed: Seed = 0

    def recipe(self, classifier: Classifier) -> "Recipe":
        options = {name: getattr(self, name) for name in ClassifierOptions.model_fields}
        if classifier == "default":
            options["keywords"] = None
        return Recipe(classifier=classifier, **options)

    def keyword_source(self, classifier: Contender) -> KeywordSource:
        return "chi2" if classifier in ("default", "tfidf") else self.keywords or "yake"

    def keyword_count(self) -> int:
        return self.keywords_per_class or (25 if self.keywords == "chi2" else 10)


class Recipe(ClassifierOptions):
    """One classifier, and how to train it."""

    classifier: Classifier = "default"

    @model_validator(mode="after")
    def _takes_its_keywords(self) -> Self:
        if self.classifier == "default" and self.keywords == "yake":
            raise ValueError("YAKE's keywords are for the lazy, edge and containment classifiers")
        return self


class TrainDocumentsJob(Recipe):
    """Train a document classifier on class folders, an archive of them, or a table."""

    kind: Literal["documents-train"] = "documents-train"
    documents: File
    report: bool = False
    """Whether to cross-validate it as well, for `report.html`."""


class PredictDocumentsJob(Message):
    """Classify documents with a saved model, and explain each decision."""

    kind: Literal["documents-predict"] = "documents-predict"
    model: File
    files: list[File] = Field(min_length=1, max_length=100_000)
    top: Top | None = None
    """How many concepts to list for each document. All that count, unless told."""
    report: bool = False


class EvaluateDocumentsJob(ClassifierOptions):
    """Cross-validate the document classifiers, with TF-IDF and a linear SVM beside them."""

    kind: Literal["documents-evaluate"] = "documents-evaluate"
    documents: File
    classifiers: list[Contender] | None = Field(None, min_length=1, max_length=20)
    """All that are installed, unless told."""
    folds: Folds = 10


DocumentsJob = TrainDocumentsJob | PredictDocumentsJob | EvaluateDocumentsJob

MODEL_FILE = "model.json"


class ReadCorpus(Message):
    corpus: Artifact
    distinct: int
    """How many different texts it has."""
    notices: list[Notice]


class ReadDocuments(Step[ReadCorpus]):
    service = "documents"
    title = "reading documents"

    source: Upload


class Fold(Message):
    """One of `count` parts of a corpus, which is held out of training."""

    index: int
    count: Folds
    seed: Seed


class YakeKeywords(Message):
    of_classes: list[list[str]]


class ExtractKeywords(Step[YakeKeywords]):
    """A step of its own, since it is slow and three classifiers share it."""

    service = "documents"
    title = "extracting keywords"

    corpus: Artifact
    without: Fold | None
    count: int


class Written(Message):
    """A step's result as the user gets it."""

    files: dict[str, Artifact]


class TrainClassifier(Step[Written]):
    service = "documents"
    title = "training"

    corpus: Artifact
    recipe: Recipe
    yake: Artifact | None
    notices: list[Notice]


class Classified(Message):
    result: Artifact
    """A stored `Predictions`."""
    texts: Artifact
    """A stored `Excerpts`."""


class ClassifyDocuments(Step[Classified]):
    service = "documents"
    title = "classifying"

    model: Upload
    files: list[Upload]
    names: list[str]
    """The files' paths, which unlike an upload's name count towards the key."""
    top: Top | None


class TryFold(Step[FoldResult]):
    service = "documents"
    title = "training and testing"

    corpus: Artifact
    fold: Fold
    recipe: Recipe | None
    """None for TF-IDF and a linear SVM."""
    yake: Artifact | None


class SummariseFolds(Step[Evaluation]):
    service = "documents"
    title = "adding up the folds"

    corpus: Artifact
    folds: Folds
    results: dict[Contender, list[Artifact]]
    min_support: int
    notices: list[Notice]


class ClassDiagrams(Message):
    of_classifiers: dict[Contender, dict[str, Diagram]]


class DrawClasses(Step[ClassDiagrams]):
    service = "documents"
    title = "drawing the lattices"

    corpus: Artifact
    evaluation: Artifact


class ReportEvaluation(Step[Written]):
    service = "reporting"
    title = "writing the report"

    name: str
    evaluation: Artifact
    diagrams: Artifact


class ReportPredictions(Step[Written]):
    service = "reporting"
    title = "writing the report"

    name: str
    classified: Classified
