"""What is known of a data set's objects before any model has seen them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from conceptviews_shared.records import Notice
from conceptviews_shared.views.labels import LabelledObjects

# NumPy pads every text in an array to the longest.
MAX_CELL_LENGTH = 300
_MISSING = re.compile(r"|na|#?n/a|nan|-?inf|null|none|[-?]|#.+[!?]", re.IGNORECASE)
# With a leading zero, or more digits than a float holds, it is a code such as a postcode.
_NUMBER = (
    r"[-+]?(0|[1-9]\d{0,14}|[1-9]\d{0,2}([GROUP ]\d{3})+|(?=POINT\d))(POINT\d*)?([eE][-+]?\d\d?)?"
)


def is_missing(cell: str) -> bool:
    """Among numbers. Among words, "none" and "NA" may mean something."""
    return bool(_MISSING.fullmatch(cell))


@dataclass(frozen=True)
class Inventory:
    """A data set's objects, in its own order."""

    name: str
    objects: Sequence[str] | None
    labelled: LabelledObjects
    notices: Sequence[Notice] = ()
    metadata: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By column, as the tables spell it."""
    unmatched: Sequence[str] = ()
    """The names in the rows of joined tables that stand for no object."""

    def __len__(self) -> int:
        return len(self.labelled.labels)

    def columns(self, places: np.ndarray) -> dict[str, np.ndarray]:
        """The metadata of these objects as a view holds it. The place -1 has none."""
        cells = {title: [*column, ""] for title, column in self.metadata.items()}
        return {title: _typed([column[at] for at in places]) for title, column in cells.items()}


def _typed(cells: list[str]) -> np.ndarray:
    given = {cell for cell in set(cells) if not is_missing(cell)}
    values, with_comma = _numbers(given, ".", ","), _numbers(given, ",", ".")
    # Where all that can be seen is 1,234, it could be either number, and stays text.
    if not (values or with_comma) or (values and with_comma and "," in "".join(given)):
        return np.array([cell[:MAX_CELL_LENGTH] for cell in cells], str)
    numbers = np.array([(values or with_comma).get(cell, np.nan) for cell in cells])
    whole = (numbers == numbers.round()).all() and np.abs(numbers).max() < 2**53
    return numbers.astype(np.int64) if whole else numbers


def _numbers(cells: set[str], point: str, group: str) -> dict[str, float]:
    """Each cell's value, if all are numbers that are written with these marks."""
    number = re.compile(_NUMBER.replace("POINT", re.escape(point)).replace("GROUP", group))
    plain = {cell: unicodedata.normalize("NFKC", cell) for cell in cells}
    if not all(map(number.fullmatch, plain.values())):
        return {}
    marks = str.maketrans({point: ".", group: None, " ": None})
    return {cell: float(text.translate(marks)) for cell, text in plain.items()}
