"""How well a view stands in for its model, as scaling finds it and training reports it."""

from conceptviews_shared.records import Notice, Record


class Histogram(Record):
    """Bins of equal width from `low` to `high`."""

    low: float
    high: float
    counts: list[int]


class Values(Record):
    """The cells of one matrix (Table 6 of the paper)."""

    mean: float
    deviation: float
    histogram: Histogram


class Surrogate(Record):
    fidelity: float
    """The share of objects on which it gives the model's prediction."""
    accuracy: float | None
    """None without labels."""
    ties: float
    """The share of objects with several best classes, of which the lowest index is taken."""


class Surrogates(Record):
    """A row of the paper's Table 4."""

    euclidean: Surrogate
    cosine: Surrogate
    tree: Surrogate | None
    """None, with a notice, for a model with very many classes."""


class SymbolicAssessment(Record):
    scale: str
    fidelity: float
    """By the scale's own match: `euclidean` (Hamming) on one bit, `cosine` on the graded scale."""
    surrogates: Surrogates
    objects: int
    """How many objects these figures count."""
    held_out: bool
    """Whether the objects that chose the scale's parameters are left out."""
    class_separation: float
    inseparable: list[list[str]]
    """Groups of classes that share all their symbols, the largest first."""


class Assessment(Record):
    """How well one model's views stand in for it."""

    objects: int
    neurons: int
    classes: int
    accuracy: float | None
    many_valued: Surrogates
    symbolic: SymbolicAssessment
    dichotomic: SymbolicAssessment
    """The same on the paper's scale. It equals `symbolic` where that scale was chosen."""
    object_split: float
    """The share of cells above the dichotomic threshold."""
    class_split: float
    activations: Values
    weights: Values
    bias: Values
    notices: list[Notice]
