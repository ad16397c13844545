"""The comparison service's messages: one model's figures, then those between models."""

from conceptviews.comparison.results import Pair, Solver
from conceptviews_shared.messages.base import Artifact, Part, Step
from conceptviews_shared.records import Record, Seed


class LiftView(Step[Part]):
    """Gives a LiftedSpace, `margins.csv` and `nearest_classes.csv`."""

    title = "measuring margins"
    version = 2

    view: Artifact


class Sampled(Record):
    sample: Artifact


class SampleView(Step[Sampled]):
    """Keeps what comparing needs of a view, so that no pair loads a whole one."""

    title = "sampling"
    version = 2

    view: Artifact
    size: int
    seed: Seed


class ComparePair(Step[Pair]):
    title = "comparing"
    version = 3

    first: Artifact
    second: Artifact
    solver: Solver


class CompareWithUnrelated(Step[Pair]):
    title = "comparing with an unrelated view"
    version = 3

    sample: Artifact
    solver: Solver
    seed: Seed


class GatherPairs(Step[Part]):
    """Gives a Comparison and `comparison.csv`."""

    title = "gathering the pairs"
    version = 2

    names: list[str]
    pairs: list[Artifact]
    """In the order of `itertools.combinations(names, 2)`."""
    unrelated: list[Artifact]
