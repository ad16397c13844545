"""What naming works from, and what it gives. Objects are given by their row in the view."""

from collections.abc import Iterator

from pydantic import Field

from conceptviews_shared.records import Notice, Record

COLUMNS = ("kind", "id", "name", "score", "p_value")
WORDS = "words"
CHOSEN = 3
# For each of the three, so that a random group gets any name in at most 3% of runs.
LEVEL = 0.01
LEAST_SCORE = 0.25


class Phrases(Record):
    """A vocabulary."""

    names: list[str]
    questions: list[list[str]]
    """For the knowledge table: sets of phrases, of which one fits an image best."""
    neutral: list[str]
    """An image's likeness to a name counts only beyond its mean likeness to these."""

    @property
    def all(self) -> list[str]:
        answers = (answer for question in self.questions for answer in question)
        return list(dict.fromkeys([*self.names, *answers, *self.neutral]))


class Contrast(Record):
    """Members of a group, and objects of the same classes outside it, all drawn at random."""

    members: list[int]
    controls: list[int]


class Shortlist(Record):
    """The objects that are looked at."""

    rows: list[int]
    slices: dict[str, Contrast]


class Suggestion(Record):
    name: str
    score: float
    """Its correlation with what it names, on objects that had no part in choosing it."""
    p_value: float
    """How often it scores as well when those objects are shuffled."""


Suggestions = dict[str, list[Suggestion]]


class FeatureNames(Record):
    """Up to three names for each, the highest score first. What has none is not listed."""

    source: str | None = None
    """The image-text model, or `WORDS`. None if nothing was looked at."""
    objects: int = 0
    """How many were looked at."""
    slices: Suggestions = Field(default_factory=dict)
    features: Suggestions = Field(default_factory=dict)
    neurons: Suggestions = Field(default_factory=dict)
    classes: Suggestions = Field(default_factory=dict)
    notices: list[Notice] = Field(default_factory=list)

    def table(self) -> Iterator[tuple[str, str, str, float, float]]:
        """In the `COLUMNS`."""
        kinds = {"slice": self.slices, "feature": self.features}
        for kind, named in (kinds | {"neuron": self.neurons, "class": self.classes}).items():
            for id, names in named.items():
                yield from ((kind, id, each.name, each.score, each.p_value) for each in names)
