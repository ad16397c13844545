"""The options and results of the documents service. See docs/reference/documents.md."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from conceptviews_shared.records import Notice, Record, Seed

Classifier = Literal["default", "lazy", "edge", "containment"]
Contender = Literal["default", "lazy", "edge", "containment", "tfidf"]
KeywordSource = Literal["yake", "chi2"]
Match = Literal["all", "any"]
"""How many of a concept's keywords a document needs."""

NO_EVIDENCE = "no evidence"
MARKED_CONCEPTS = 10
"""How many of a decision's concepts a report shows."""


class _OfClass(Record, serialize_by_alias=True, validate_by_name=True):
    """Has a field that JSON calls `class`, and Python `class_`."""

    class_: str = Field(alias="class")


class LatticeSize(Record):
    concepts: int
    covers: int | None
    """None for the default classifier, which takes concepts without building the lattice."""
    min_support: int


class Tuning(Record):
    """The default classifier's penalty, and the most keywords and pairs that a class got."""

    keywords_per_class: int
    pairs_per_class: int
    penalty: float


class ClassifierSummary(Record):
    """What training chose and built."""

    classifier: Classifier
    keyword_source: KeywordSource
    keywords: int
    lattices: list[LatticeSize]
    """One for each class."""
    tuning: Tuning | None = None
    held_out_edge_accuracy: float | None = None


class TrainedClassifier(ClassifierSummary):
    format: Literal[1] = 1
    documents: int
    classes: list[str]
    notices: list[Notice]


class Reason(Record):
    """One concept's term in a document's score, or the sum of all that rest on these keywords."""

    keywords: list[str]
    """Those of its keywords that counted in this document. The counts below are for these."""
    match: Match = "all"
    contribution: float
    intent: list[str]
    support: int
    documents: list[str]
    """The first few of its `support` training documents."""
    counterexample_count: int
    counterexamples: list[str]


class Mark(Record):
    """`text[start:end]` is the keyword. A phrase's mark overlaps those of its words."""

    keyword: str
    start: int
    end: int


class RunnerUp(_OfClass):
    score: float
    keywords: list[str]
    """Those of its strongest concepts."""


class Prediction(Record, serialize_by_alias=True, validate_by_name=True):
    file: str
    class_: str | None = Field(alias="class")
    """None where there is no evidence."""
    score: float
    probability: float | None = None
    """That the class is right. Only the default classifier has one."""
    concepts: list[Reason]
    """Strongest first. With `rest`, their contributions add up to the score."""
    rest: float
    marks: list[Mark]
    runner_up: RunnerUp | None


class Predictions(Record):
    format: Literal[1] = 1
    classifier: Classifier
    predictions: list[Prediction]
    notices: list[Notice]


class Misclassified(Prediction):
    """A held-out document that got another class than its label, or none."""

    label: str
    document: int
    """Its position in the corpus."""


class Concept(NamedTuple):
    """What makes a concept the same in two folds."""

    label: int
    keywords: tuple[str, ...]
    match: Match


class FoldResult(Record):
    documents: list[int]
    predicted: list[int]
    """A class for each held-out document, or -1 for no evidence."""
    probabilities: Sequence[list[float]] = ()
    training: ClassifierSummary | None = None
    contributions: Sequence[tuple[Concept, float]] = ()
    """Each concept's terms, summed over the held-out documents."""
    mistakes: Sequence[Misclassified] = ()
    refusal: str | None = None
    """Why the classifier could not be trained, and so has no answers."""


class TopConcept(Record):
    keywords: list[str]
    match: Match
    contribution: float
    support: int
    counterexample_count: int

    @property
    def telling(self) -> list[str]:
        """Keywords of which any will do have the same documents, so one stands for all."""
        return self.keywords[:1] if self.match == "any" else self.keywords


class ClassResult(_OfClass):
    documents: int
    precision: float | None
    """None if the class was never predicted."""
    recall: float
    lattice: LatticeSize | None
    """The folds' mean size, and the highest minimum support that any of them needed."""
    top_concepts: list[TopConcept]


class FailingGroup(Record):
    """A slice that the audit confirmed: documents with more mistakes than their classes explain."""

    id: str
    conditions: list[str]
    mistaken_for: str | None
    """If set, the figures count only the mistakes into this class."""
    objects: int
    errors: int
    error_rate: float
    expected_error_rate: float
    p_value: float
    significant: bool
    members: list[str]
    examples: list[int]
    """The positions of a few of its mistakes, drawn at random."""


class AuditedMistakes(Record):
    verdict: str
    """ "confirmed", "no group beyond chance" or "too few errors to tell"."""
    slices: list[FailingGroup]


class ClassifierResult(Record):
    fold_accuracy: list[float]
    no_evidence: int
    confusion: list[list[int]]
    """True classes by predicted ones, with a last column for no evidence."""
    classes: list[ClassResult]
    training: list[ClassifierSummary]
    """One for each fold, and none for TF-IDF."""
    held_out_edge_accuracy: float | None
    mistakes: list[Misclassified]
    """The surest first. TF-IDF gives no reasons, and lists none."""
    audit: AuditedMistakes | None

    @property
    def accuracy(self) -> float:
        right = sum(row[label] for label, row in enumerate(self.confusion))
        return right / sum(map(sum, self.confusion))


class Evaluation(Record):
    format: Literal[1] = 1
    documents: int
    duplicates: int
    classes: list[str]
    folds: int
    accuracy: dict[Contender, float | None]
    classifiers: dict[Contender, ClassifierResult]
    notices: list[Notice]


class ImitatedClass(_OfClass):
    texts: int
    """How many the model gives this class."""
    fidelity: float
    top_concepts: list[TopConcept]
    examples: list[int]
    """Rows of the view on which the concepts agree with the model most surely."""


class TextConcepts(Record):
    """The default classifier, cross-validated on a text model's answers."""

    texts: int
    fidelity: float
    svm_fidelity: float
    chance: float
    """The share of the model's commonest answer."""
    classes: list[ImitatedClass]
    disagreements: list[int]
    """Rows of the view for which the concepts are surest of another class."""


class Imitation(Record):
    concepts: TextConcepts | None


class ClassifierOptions(Record):
    keywords: KeywordSource | None = None
    """For all but the default classifier, which ranks by chi². YAKE unless told."""
    keywords_per_class: int | None = Field(None, ge=1, le=2000)
    """Unless told, 10 by YAKE and 25 by chi², and all for the default classifier."""
    min_support: int = Field(0, ge=0, le=1_000_000)
    """The fewest documents of its class that a concept may have."""
    max_counterexamples: int = Field(20, ge=0, le=1_000_000)
    """The lazy score's k."""
    seed: Seed = 0
    abstain: bool = True
    """Whether a text with no evidence gets no class, or else the commonest one."""

    def recipe(self, classifier: Classifier) -> "Recipe":
        options = {name: getattr(self, name) for name in ClassifierOptions.model_fields}
        if classifier == "default":
            options["keywords"] = None
        return Recipe(classifier=classifier, **options)

    def keyword_source(self, classifier: Contender) -> KeywordSource:
        return "chi2" if classifier in ("default", "tfidf") else self.keywords or "yake"

    @property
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
