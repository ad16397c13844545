"""The conditions that a readable slice is made of: on a table's columns, on texts and on images.

No condition may depend on the errors, or shuffling them would not give the level of chance.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np

from conceptviews_shared.files.cells import as_times, value_in_words
from conceptviews_shared.stats.arrays import Flags, Indices, codes_of
from conceptviews_shared.stats.units import Units, is_named_like_id
from conceptviews_shared.views.view import View, given_features

FEWEST_MEMBERS = 10
MOST_VALUES = 100
_MOST_FEATURES = 64
_QUANTILES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
# With many rows, a threshold in either tail can be placed more exactly.
_TAIL = (0.01, 0.02, 0.035, 0.065, 0.08, 0.125, 0.15)
_FINER_QUANTILES, _MANY_ROWS = (*_TAIL, *(1 - each for each in _TAIL)), 2000
# A column of more whole numbers than this is probably a quantity, such as an age.
_MOST_CODES = 40
# A threshold may move by this share of the rows, to become a round number.
_SLACK = 0.005
# A value this common also gets "is not".
_DOMINANT = 0.4
_AGREEMENT = 0.99
# A trait, such as brightness, gets conditions for these shares of the rows at each of its ends.
_ENDS, _MOST_AT_AN_END = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5), 0.55
_LOOKS = {
    "brightness": ("dark", "bright"),
    "contrast": ("flat", "high in contrast"),
    "sharpness": ("blurry", "sharp or grainy"),
    "saturation": ("greyish", "colourful"),
    "warmth": ("bluish", "reddish"),
    "greenness": ("purplish", "greenish"),
    "shorter side": ("small", "large"),
    "width / height": ("tall", "wide"),
}
Kind = Literal["class", "column", "word", "trait", "feature"]


@dataclass(frozen=True, eq=False)
class Condition:
    """Something that holds for some rows, such as "age ≥ 60"."""

    kind: Kind
    variable: str
    """The column or word that it speaks of."""
    text: str
    bits: np.ndarray
    rows: int
    alone: bool = False
    """Whether it is so fine that it is only tried by itself, and not joined with others."""

    @classmethod
    def where(cls, holds: Flags, kind: Kind, variable: str, text: str, alone: bool = False) -> Self:
        return cls(kind, variable, text, np.packbits(holds), len(holds), alone)

    @property
    def holds(self) -> Flags:
        """For each row of the view."""
        return np.unpackbits(self.bits, count=self.rows).view(bool)


class Conditions(list[Condition]):
    """All conditions on a view."""

    left_out: dict[str, str]
    """The columns that give no conditions, each with the reason."""


@dataclass(frozen=True, eq=False)
class Column:
    """A column's values, and the ways to divide it that a person would write down."""

    name: str
    values: np.ndarray

    @cached_property
    def codes(self) -> Indices:
        """The rank of each row's value among the distinct ones, or -1 if it is missing."""
        return codes_of(self.values).astype(np.int32)

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self.codes + 1)[1:]

    @cached_property
    def distinct(self) -> np.ndarray:
        distinct = np.empty(len(self.counts) + 1, self.values.dtype)
        distinct[self.codes] = self.values
        return distinct[:-1]

    @property
    def is_ordered(self) -> bool:
        return self.values.dtype.kind in "iufMm" and len(self.counts) > 2

    @property
    def may_be_codes(self) -> bool:
        """Whole numbers may be names, even where gaps have made floats of them."""
        if self.values.dtype.kind == "f" and np.all(self.distinct == np.floor(self.distinct)):
            return True
        return self.values.dtype.kind not in "fMm" or len(self.counts) <= len(_QUANTILES)

    def common_values(self) -> Iterator[tuple[str, Flags]]:
        """Its commonest values in words, each with the rows that have it."""
        for code in np.sort(np.argsort(-self.counts, kind="stable")[:MOST_VALUES]):
            if self.counts[code] >= FEWEST_MEMBERS:
                yield value_in_words(self.distinct[code]), self.codes == code

    def thresholds(self, quantiles: Sequence[float]) -> Iterator[tuple[str, Flags]]:
        """Round numbers or dates near these quantiles, each with the rows that reach it."""
        below = np.cumsum(self.counts)[:-1] / self.counts.sum()
        gaps = set()
        for quantile in quantiles:
            first, last = np.searchsorted(below, [quantile - _SLACK, quantile + _SLACK])
            # Where one value covers the quantile, the column is divided on both sides of it.
            gaps |= {(first, last)} if first < last else {(first - 1, first), (first, first + 1)}
        inside = ((a, b) for a, b in gaps if a >= 0 and b < len(self.counts))
        for bound in sorted({_roundest(*self.distinct[[a, b]]) for a, b in inside}):
            yield value_in_words(bound), self.values >= bound

    def conditions(self) -> Iterator[Condition]:
        known = self.codes >= 0

        def condition(holds: Flags, words: str, alone: bool = False) -> Condition:
            return Condition.where(holds, "column", self.name, f"{self.name} {words}", alone)

        yield condition(~known, "is missing")
        if self.values.dtype.kind == "f":
            yield condition(np.isinf(self.values), "is infinite")
        for value, holds in self.common_values() if self.may_be_codes else ():
            is_quantity = self.is_ordered and len(self.counts) > _MOST_CODES
            yield condition(holds, f"is {value}", is_quantity and holds.mean() < _QUANTILES[0])
            if not self.is_ordered and len(self.counts) > 2 and holds.mean() >= _DOMINANT:
                yield condition(~holds, f"is not {value}")
        finer = _FINER_QUANTILES if len(known) >= _MANY_ROWS else ()
        for quantiles in (_QUANTILES, finer) if self.is_ordered else ():
            for bound, reached in self.thresholds(quantiles):
                yield condition(reached, f"≥ {bound}", quantiles is finer)
                yield condition(known & ~reached, f"< {bound}", quantiles is finer)
        yield condition(known, "is not missing")

    def ends(self, low: str, high: str, alone: bool = False) -> Iterator[Condition]:
        """Conditions on a trait's low and high values. In their words, # is the threshold."""
        known = self.codes >= 0
        quantiles = [*_ENDS, *(1 - each for each in _ENDS)] if self.counts[1:].any() else []
        for bound, reached in self.thresholds(quantiles):
            for holds, words in ((known & ~reached, low), (reached, high)):
                if holds.sum() <= _MOST_AT_AN_END * known.sum():
                    text = words.replace("#", bound)
                    yield Condition.where(holds, "trait", self.name, text, alone)

    def parts(self) -> Iterator[tuple[str, Flags]]:
        """Its common values or else its quarters, and the rows where it is missing."""
        rest = self.codes >= 0
        if self.is_ordered and not (self.may_be_codes and len(self.counts) <= MOST_VALUES / 4):
            ends = [("", rest), *self.thresholds((0.25, 0.5, 0.75)), ("", np.zeros_like(rest))]
            for (low, reached), (high, beyond) in pairwise(ends):
                words = f"{low} to below {high}" if low else f"below {high}"
                yield words if high else f"{low} and above", reached & ~beyond
        else:
            yield from self.common_values()
        if not rest.all():
            yield "missing", ~rest


def _roundest(low: Any, high: Any) -> Any:
    """The number or date with the fewest digits that is above `low` and at most `high`."""
    if isinstance(high, np.datetime64 | np.timedelta64):
        unit = "M8" if isinstance(high, np.datetime64) else "m8"
        steps = ["Y", "M"] * (unit == "M8") + ["D", "h", "m", "s", "ms"]
        floors = (high.astype(f"{unit}[{step}]").astype(high.dtype) for step in steps)
        return next((each for each in floors if each > low), high)
    if np.isinf(high):
        return float(high)
    if low < 0 <= high:
        return 0
    lowest, highest = Decimal(str(low)), Decimal(str(high))
    for place in range(highest.adjusted(), highest.adjusted() - 20, -1):
        bound = highest.quantize(Decimal(1).scaleb(place), ROUND_FLOOR)
        if bound > lowest:
            break
    return int(bound) if bound == int(bound) and abs(bound) < 2**63 else float(bound)


def readable_conditions(
    view: View,
    texts: Sequence[str] | None,
    units: Units,
) -> Conditions:
    """The conditions on a view's metadata, its named features if few, and its images or texts.

    Of conditions that pick the same rows, only the first is a candidate in a search.
    """
    columns = dict(view.columns or {})
    if given_features(view):
        columns |= {name: values for name, values in _features(view) if name not in columns}
    found = Conditions()
    found.left_out = {}
    for name, values in columns.items():
        column = Column(name, as_times(values))
        if reason := _reason_to_leave_out(column, view, units):
            found.left_out[name] = reason
        else:
            found += [each for each in column.conditions() if _divides(each)]
    found += filter(_divides, _on_images(view.appearance)) if view.appearance is not None else []
    found += filter(_divides, _on_texts(texts, view.related_words or ())) if texts else []
    return found


def nameless_conditions(view: View) -> list[Condition]:
    """Those on the features of a view without a head, which may be a table's unnamed columns."""
    if view.weights is not None or given_features(view):
        return []
    return [each for f in _features(view) for each in Column(*f).conditions() if _divides(each)]


def _features(view: View) -> Iterator[tuple[str, np.ndarray]]:
    if view.neurons <= _MOST_FEATURES:
        yield from zip(view.features, view.activations.T, strict=True)


def _divides(condition: Condition) -> bool:
    return FEWEST_MEMBERS <= np.bitwise_count(condition.bits).sum() < condition.rows


def _reason_to_leave_out(column: Column, view: View, units: Units) -> str | None:
    distinct, rows, kind = len(column.counts), len(view), column.values.dtype.kind
    if column.name == units.name and Units.of(column.values).count == units.count:
        return "its values are the independent units"
    numbered = kind in "iu" and distinct == rows and np.ptp(column.distinct) == rows - 1
    named = is_named_like_id(column.name) and distinct > min(MOST_VALUES, rows / 2)
    if numbered or named or (kind in "OU" and distinct > rows / 2):
        return "it only identifies rows"
    labels = view.predictions if view.labels is None else view.labels
    wrong = labels != view.predictions
    if view.labels is not None and _restates(column, labels, wrong, labels >= 0):
        # A finer division of the classes, such as a breed, says more than the label.
        if distinct <= len(view.classes):
            return "it restates the label"
    elif _restates(column, view.predictions, wrong, labels >= 0):
        return "it restates the prediction"
    return None


def _restates(column: Column, answers: Indices, wrong: Flags, counted: Flags) -> bool:
    """Whether its value tells the answer, for each class and on errors and right answers alike."""
    rows = np.flatnonzero(counted & (column.codes >= 0))
    if 2 * len(rows) <= counted.sum() or not len(column.counts) > 1 or np.ptp(answers[rows]) == 0:
        return False
    codes, answers, classes = column.codes[rows], answers[rows], answers.max() + 1
    if len(column.counts) > MOST_VALUES and column.is_ordered and classes == 2:
        # Among so many values each would tell its own few rows, so one threshold must do it.
        balance = np.bincount(codes, answers / answers.mean() - 1).cumsum()
        codes = (codes > np.abs(balance).argmax()).astype(np.int64)
    elif len(column.counts) > max(MOST_VALUES, classes):
        return False
    pairs, counts = np.unique(codes.astype(np.int64) * classes + answers, return_counts=True)
    commonest_last = pairs[np.argsort(counts, kind="stable")]
    told = np.zeros(codes.max() + 1, np.int64)
    told[commonest_last // classes] = commonest_last % classes
    cells = 2 * answers + wrong[rows]
    sizes = np.bincount(cells)
    agreement = np.bincount(cells, told[codes] == answers)[sizes > 0] / sizes[sizes > 0]
    return bool(agreement.mean() >= _AGREEMENT)


def _on_images(appearance: np.ndarray) -> Iterator[Condition]:
    for name, (low, high) in _LOOKS.items():
        column = Column(name, appearance[name])
        yield from column.ends(f"image is {low} ({name} < #)", f"image is {high} ({name} ≥ #)")


def _on_texts(texts: Sequence[str], related: Sequence[Sequence[str]]) -> Iterator[Condition]:
    # Its patterns take long to compile, and a table of numbers does not need them.
    from conceptviews.auditing.slices.readable.text_traits import text_traits

    yield from (Condition.where(*each) for each in text_traits(texts, related))
    length = Column("length", np.array([len(text) for text in texts]))
    # Beside a word, a length would mostly single out one recurring sentence.
    yield from length.ends("text is short (< # characters)", "text is long (≥ # characters)", True)


def class_condition(labels: Indices, classes: Sequence[str], which: int, is_it: bool) -> Condition:
    """That a row has this class, or that it has another."""
    if not is_it and len(classes) == 2:
        which, is_it = 1 - which, True
    holds = (labels >= 0) & ((labels == which) == is_it)
    text = f"class {'is' if is_it else 'is not'} {classes[which]}"
    return Condition.where(holds, "class", "class", text)


def metadata_groups(columns: Mapping[str, np.ndarray]) -> Iterator[tuple[str, str, Flags]]:
    """Each column's common values or its quarters, as the column, the value and the members."""
    for name, values in columns.items():
        for value, members in Column(name, as_times(values)).parts():
            yield name, value, members
