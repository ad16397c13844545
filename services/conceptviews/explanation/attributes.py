"""One column of a knowledge table as attributes: a yes/no column is one, a category is one each."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.files.cells import NO, YES

UNKNOWN = {"?", "na", "n/a", "#n/a", "nan", "null", "unknown"}
MAX_CATEGORIES = 200
_FEW_CATEGORIES = 5


@dataclass(frozen=True, eq=False)
class Attribute:
    """For each class, whether it is known to have the attribute, and whether known to lack it."""

    name: str
    has: NDArray[np.bool_]
    lacks: NDArray[np.bool_]


@dataclass(frozen=True)
class Column:
    attributes: Sequence[Attribute] = ()
    left_out: str | None = None
    """Why there are no attributes."""
    strays: Sequence[str] = ()
    """Values beside yes and no, which made categories of what may have been meant as yes/no."""
    conflicts: Sequence[int] = ()
    """Classes whose rows disagree."""


@lru_cache(maxsize=1024)
def _plain(cell: str) -> str:
    value = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
    value = value.removesuffix("\N{VARIATION SELECTOR-16}")  # Keyboards add it to ✔ and its like.
    value = re.sub(r"^(\d+)([.,]0+)?(e\+0+)?$", r"\1", value.removesuffix(".") or value)
    spreadsheet_error = re.fullmatch(r"#.+[!?]", value)
    return "?" if value in UNKNOWN or spreadsheet_error else value


def _is_one_sign(values: set[str]) -> bool:
    text = "".join(values)
    return len(text) == 1 and not text.isalnum()


def read_column(
    heading: str, cells: Sequence[str], owners: NDArray[np.int64], classes: int
) -> Column:
    """`owners` gives the class of each cell.

    An empty cell means no in a column of marks, and unknown in one that spells no out. Any sign
    is a mark in a column that has nothing else.
    """
    values = np.array([_plain(cell) for cell in cells], object)
    distinct = set(values) - {"", "?"}
    strays: list[str] = []
    if distinct <= NO:
        return Column(left_out="empty")
    if distinct <= YES | NO or _is_one_sign(distinct):
        yes, no = np.isin(values, list(distinct - NO)), np.isin(values, list(NO))
        sides = [(heading, yes, no if distinct & NO else values == "")]
    else:
        stated = (values != "") & (values != "?")
        if len(distinct) > min(MAX_CATEGORIES, max(_FEW_CATEGORIES, stated.sum() // 2)):
            return Column(left_out="too many different values")
        mostly_answers = np.isin(values, list(YES | NO)).sum() > 0.8 * stated.sum()
        if mostly_answers and not all(map(str.isdigit, distinct)):
            strays = sorted(distinct - YES - NO)
        sides = [
            (f"{heading}={value}", values == value, stated & (values != value))
            for value in sorted(distinct)
        ]

    attributes, conflicts = [], np.zeros(classes, bool)
    for name, yes, no in sides:
        has = np.bincount(owners[yes], minlength=classes) > 0
        lacks = np.bincount(owners[no], minlength=classes) > 0
        conflicts |= has & lacks
        if (has & ~lacks).any() and (lacks & ~has).any():
            attributes.append(Attribute(name, has & ~lacks, lacks & ~has))
    left_out = None if attributes else "constant"
    return Column(attributes, left_out, strays, np.flatnonzero(conflicts).tolist())
