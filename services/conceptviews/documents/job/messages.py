"""The documents service's jobs and steps."""

from typing import Annotated, Literal

from pydantic import Field

from conceptviews.documents.options import ClassifierOptions, Recipe
from conceptviews.documents.results import Contender, Evaluation, FoldResult
from conceptviews_shared.fca.drawing import Diagram
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.messages.base import Artifact, Job, Outputs, Part, Step
from conceptviews_shared.messages.sources import File, Upload
from conceptviews_shared.records import Notice, Record, Seed

Folds = Annotated[int, Field(ge=2, le=100)]
Top = Annotated[int, Field(ge=1, le=1_000_000)]


class TrainDocumentsJob(Recipe, Job):
    """Train a document classifier on class folders, an archive of them, or a table."""

    kind: Literal["documents-train"] = "documents-train"
    documents: File
    columns: Columns = Columns()
    report: bool = False
    """Whether to cross-validate it as well, for `report.html`."""


class PredictDocumentsJob(Job):
    """Classify documents with a saved model, and explain each decision."""

    kind: Literal["documents-predict"] = "documents-predict"
    model: File
    files: list[File] = Field(min_length=1, max_length=100_000)
    columns: Columns = Columns()
    top: Top | None = None
    """How many concepts to list for each document. All that count, unless told."""
    report: bool = False
    abstain: bool | None = None
    """Whether a text with no evidence gets no class. As the model was saved, unless told."""


class EvaluateDocumentsJob(ClassifierOptions, Job):
    """Cross-validate the document classifiers, with TF-IDF and a linear SVM beside them."""

    kind: Literal["documents-evaluate"] = "documents-evaluate"
    documents: File
    columns: Columns = Columns()
    classifiers: list[Contender] | None = Field(None, min_length=1, max_length=20)
    """All that are installed, unless told."""
    folds: Folds = 10


MODEL_FILE = "model.json"


class ReadCorpus(Record):
    corpus: Artifact
    distinct: int
    """How many different texts it has."""
    notices: list[Notice]


class ReadDocuments(Step[ReadCorpus]):
    title = "reading documents"
    version = 2

    source: Upload
    columns: Columns


class Fold(Record):
    """One of `count` parts of a corpus, which is held out of training."""

    index: int
    count: Folds
    seed: Seed


class YakeKeywords(Record):
    of_classes: list[list[str]]


class ExtractKeywords(Step[YakeKeywords]):
    """A step of its own, since it is slow and three classifiers share it."""

    title = "extracting keywords"
    version = 2

    corpus: Artifact
    without: Fold | None
    count: int


class TrainClassifier(Step[Outputs]):
    title = "training"
    version = 2

    corpus: Artifact
    recipe: Recipe
    yake: Artifact | None
    notices: list[Notice]


class Classified(Record):
    result: Artifact
    """A stored `Predictions`."""
    texts: Artifact
    """A stored `Excerpts`."""


class ClassifyDocuments(Step[Classified]):
    title = "classifying"
    version = 2

    model: Upload
    files: list[Upload]
    names: list[str]
    """The files' paths, which unlike an upload's name count towards the key."""
    columns: Columns
    top: Top | None
    abstain: bool | None = None


class TryFold(Step[FoldResult]):
    title = "training and testing"
    version = 2

    corpus: Artifact
    fold: Fold
    recipe: Recipe | None
    """None for TF-IDF and a linear SVM."""
    yake: Artifact | None


class HeldOutAnswers(Record):
    view: Artifact
    texts: Artifact


class ViewFolds(Step[HeldOutAnswers]):
    title = "collecting the held-out answers"

    corpus: Artifact
    folds: list[Artifact]


class SummariseFolds(Step[Evaluation]):
    title = "adding up the folds"
    version = 5

    corpus: Artifact
    folds: Folds
    results: dict[Contender, list[Artifact]]
    audits: dict[Contender, Part]
    min_support: int
    notices: list[Notice]


class ClassDiagrams(Record):
    of_classifiers: dict[Contender, dict[str, Diagram]]


class DrawClasses(Step[ClassDiagrams]):
    title = "drawing the lattices"
    version = 2

    corpus: Artifact
    evaluation: Artifact


class ReportEvaluation(Step[Outputs]):
    title = "writing the report"
    version = 5

    name: str
    corpus: Artifact
    evaluation: Artifact
    diagrams: Artifact


class ReportPredictions(Step[Outputs]):
    title = "writing the report"
    version = 4

    name: str
    classified: Classified


class ImitateModel(Step[Part]):
    title = "fitting concepts to its answers"
    version = 3

    view: Artifact
    texts: Artifact
    seed: Seed
