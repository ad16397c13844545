"""What a slice may be made of: conditions on class, metadata, words and features."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from conceptviews.auditing.slices.outcomes import Flags, Outcomes
from conceptviews_shared.texts.phrases import NEGATED, all_keywords_in
from conceptviews_shared.views.view import given_features

FEWEST_MEMBERS = 10
MOST_VALUES = 100
_MOST_CLASSES = 40
_MOST_WORDS = 1500
# A view this narrow is read as a table, unless its features are a network's nameless neurons.
_MOST_COLUMNS = 64
_QUANTILES = (0.05, *np.arange(0.1, 1, 0.1), 0.95)
_RELATIONS = {"is": operator.eq, "is not": operator.ne, "≥": operator.ge, "<": operator.lt}


class Variable(NamedTuple):
    """A value that each object has."""

    kind: Literal["class", "metadata", "word", "column", "learned"]
    name: str

    @property
    def decides(self) -> bool:
        """Whether the model's answer is computed from it."""
        return self.kind in ("column", "learned")


Values = dict[Variable, np.ndarray]
CLASS = Variable("class", "class")


@dataclass(frozen=True)
class Condition:
    source: Variable
    relation: str
    bound: Any

    def holds(self, values: Values) -> Flags:
        return _RELATIONS[self.relation](values[self.source], self.bound)

    def in_words(self, classes: Sequence[str]) -> str:
        kind, name = self.source
        if kind == "learned":
            return f"{name} is high"
        if kind == "word":
            word = name.removesuffix(NEGATED)
            return f"text has “{word}”{' after a negation' * (word != name)}"
        bound = classes[self.bound] if kind == "class" else value_in_words(self.bound)
        return f"{name} {self.relation} {bound}"


def value_in_words(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value) or "missing"


def extent(conditions: Sequence[Condition], values: Values) -> Flags:
    everything = np.ones(len(values[CLASS]), bool)
    return np.logical_and.reduce([everything, *(each.holds(values) for each in conditions)])


def values_of(outcomes: Outcomes, words: Sequence[str] | None = None) -> Values:
    """Of the given `words`, or else of the commonest."""
    values = {CLASS: outcomes.own}
    values |= {Variable("metadata", name): each for name, each in outcomes.columns.items()}
    if (view := outcomes.view).neurons <= _MOST_COLUMNS and (
        view.weights is None or given_features(view) is not None
    ):
        columns = zip(view.features, view.activations.T, strict=True)
        values |= {Variable("column", name): column for name, column in columns}
    if outcomes.texts and words != []:
        counter = CountVectorizer(
            analyzer=all_keywords_in, max_features=_MOST_WORDS, vocabulary=words, dtype=bool
        )
        if any(map(all_keywords_in, outcomes.texts)):
            has = counter.fit_transform(outcomes.texts).T.toarray()
            named = zip(counter.get_feature_names_out(), has, strict=True)
            values |= {Variable("word", word): row for word, row in named}
    return values


def conditions_on(values: Values, outcomes: Outcomes) -> Iterator[Condition]:
    involved = np.bincount(
        np.concatenate([outcomes.own[outcomes.hit], outcomes.taken_for[outcomes.hit]])
    )
    several = len(np.unique(outcomes.own)) > 2
    for each in np.argsort(-involved, kind="stable")[:_MOST_CLASSES].tolist():
        yield Condition(CLASS, "is", each)
        if several:
            yield Condition(CLASS, "is not", each)
    for source, column in values.items():
        if source.kind == "word":
            yield Condition(source, "is", True)
        elif source != CLASS:
            yield from _on_column(source, column)


def is_quantity(column: np.ndarray) -> bool:
    """A number with few values, such as that of a camera, is a name."""
    return column.dtype.kind in "iufM" and len(np.unique(column)) > len(_QUANTILES) + 1


def common_values(column: np.ndarray) -> list[Any]:
    distinct, counts = np.unique(column, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:MOST_VALUES]
    return [distinct[at] for at in np.sort(commonest) if counts[at] >= FEWEST_MEMBERS]


def cuts_of(column: np.ndarray, quantiles: Sequence[float] = _QUANTILES) -> list[Any]:
    """Values of a quantity that divide it, rounded as a person would write them."""
    known = column[~np.isnan(column)]
    cuts = np.quantile(known, quantiles, method="higher")
    if column.dtype.kind == "f":
        cuts = cuts.astype(float).round(2 - int(np.log10(np.ptp(cuts) or 1)))
    return list(np.unique(cuts))


def _on_column(source: Variable, column: np.ndarray) -> Iterator[Condition]:
    if is_quantity(column):
        yield from (Condition(source, side, cut) for cut in cuts_of(column) for side in "≥<")
    # Whole numbers may be names however many there are.
    if not is_quantity(column) or (column.dtype.kind in "iu" and not source.decides):
        yield from (Condition(source, "is", value) for value in common_values(column))


def metadata_groups(columns: Mapping[str, np.ndarray]) -> Iterator[tuple[str, str, Flags]]:
    """Each column's common values, or its quarters, as the column, the value and the members."""
    for name, column in columns.items():
        if not is_quantity(column) or (
            column.dtype.kind in "iu" and len(set(column)) <= MOST_VALUES / 4
        ):
            yield from ((name, value_in_words(v), column == v) for v in common_values(column))
            continue
        cuts = cuts_of(column, (0.25, 0.5, 0.75))
        yield name, f"below {value_in_words(cuts[0])}", column < cuts[0]
        for low, high in pairwise(cuts):
            value = f"{value_in_words(low)} to below {value_in_words(high)}"
            yield name, value, (column >= low) & (column < high)
        yield name, f"{value_in_words(cuts[-1])} and above", column >= cuts[-1]
