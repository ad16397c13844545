"""What the documents service finds. docs/documents.md describes the fields that users get."""

from typing import Literal

from pydantic import ConfigDict, Field

from conceptviews_shared.messages.base import Message, Notice

Classifier = Literal["default", "lazy", "edge", "containment"]
Contender = Literal["default", "lazy", "edge", "containment", "tfidf"]
KeywordSource = Literal["yake", "chi2"]
Match = Literal["all", "any"]
"""How many of a concept's keywords a document needs."""

NO_EVIDENCE = "no evidence"


class _OfClass(Message):
    """Has a field that JSON calls `class`, and Python `class_`."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)


class LatticeSize(Message):
    concepts: int
    covers: int | None
    """None for the default classifier, which takes concepts without building the lattice."""
    min_support: int


class Tuning(Message):
    """The default classifier's settings."""

    keywords_per_class: int
    pairs_per_class: int
    penalty: float


class Training(Message):
    """What training chose and built."""

    classifier: Classifier
    keyword_source: KeywordSource
    keywords: int
    lattices: list[LatticeSize]
    """One for each class."""
    tuning: Tuning | None = None
    held_out_edge_accuracy: float | None = None


class Trained(Training):
    format: Literal[1] = 1
    documents: int
    classes: list[str]
    notices: list[Notice]


class Reason(Message):
    """One concept's term in a document's score."""

    keywords: list[str]
    """Those of its keywords that counted in this document."""
    contribution: float
    intent: list[str]
    support: int
    documents: list[str]
    """The first few of its `support` training documents."""
    counterexample_count: int
    counterexamples: list[str]


class Mark(Message):
    """`text[start:end]` is the keyword."""

    keyword: str
    start: int
    end: int


class RunnerUp(_OfClass):
    class_: str = Field(alias="class")
    score: float
    keywords: list[str]
    """Those of its strongest concepts."""


class Prediction(_OfClass):
    file: str
    class_: str | None = Field(alias="class")
    """None where there is no evidence."""
    score: float
    concepts: list[Reason]
    """Strongest first. With `rest`, their contributions add up to the score."""
    rest: float
    marks: list[Mark]
    runner_up: RunnerUp | None


class Predictions(Message):
    format: Literal[1] = 1
    classifier: Classifier
    predictions: list[Prediction]
    notices: list[Notice]


class Excerpts(Message):
    """The beginnings of the first documents, for a report."""

    texts: list[str]
    lengths: list[int]


class Contribution(_OfClass):
    """A concept's terms, summed over held-out documents."""

    class_: int = Field(alias="class")
    keywords: list[str]
    match: Match
    contribution: float


class FoldResult(Message):
    documents: list[int]
    predicted: list[int]
    """A class for each held-out document, or -1 for no evidence."""
    training: Training | None
    contributions: list[Contribution]


class TopConcept(Message):
    keywords: list[str]
    match: Match
    contribution: float
    support: int
    counterexample_count: int


class ClassResult(_OfClass):
    class_: str = Field(alias="class")
    documents: int
    precision: float | None
    """None if the class was never predicted."""
    recall: float
    lattice: LatticeSize | None
    """The folds' mean size, and the highest minimum support that any of them needed."""
    top_concepts: list[TopConcept]


class ClassifierResult(Message):
    fold_accuracy: list[float]
    no_evidence: int
    confusion: list[list[int]]
    """True classes by predicted ones, with a last column for no evidence."""
    classes: list[ClassResult]
    training: list[Training]
    """One for each fold, and none for TF-IDF."""
    held_out_edge_accuracy: float | None


class Evaluation(Message):
    format: Literal[1] = 1
    documents: int
    duplicates: int
    classes: list[str]
    folds: int
    accuracy: dict[Contender, float | None]
    classifiers: dict[Contender, ClassifierResult]
    notices: list[Notice]
