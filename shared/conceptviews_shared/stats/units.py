"""Which rows are independent of each other.

Ten images of one patient are not ten pieces of evidence. Every split, test and interval therefore
counts units: the groups that the user gave, or those that the data shows, or else single rows.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Literal, Self

import numpy as np

from conceptviews_shared.files.cells import as_times
from conceptviews_shared.stats.arrays import Floats, Indices, codes_of
from conceptviews_shared.views.view import View

UnitKind = Literal["rows", "groups", "column", "duplicates"]
# A value that more than this share of the rows have is a category, such as a site.
_LARGEST_SHARE = 0.1
_FEWEST_VALUES, _FEWEST_IDS = 40, 15
_LEAST_Z, _LEAST_CORRELATION = 2.5, 0.05
_OUTLIER_Z, _MOST_OUTLIERS = 4, 5
_COMPARED_FEATURES = 32
_ID_NAME = re.compile(
    r"(^|[\W_])(id|uuid|idx|index|patient|subject|participant|person|user|speaker|customer)$"
    r"|^unnamed|(?-i:[a-z]I[dD])$",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Units:
    """The independent unit of each row."""

    ids: Indices
    """From 0 to `count` - 1."""
    name: str | None = None
    """The column that they come from, if any."""
    kind: UnitKind = "rows"
    is_id: bool = False
    """Whether the name of a column that was found, or the other columns, show it to hold ids."""

    @classmethod
    def of_rows(cls, rows: int) -> Self:
        """Each row is a unit."""
        return cls(np.arange(rows))

    @classmethod
    def of(cls, values: np.ndarray, name: str | None = None, kind: UnitKind = "groups") -> Self:
        """Rows with the same value are a unit. A row with a missing value is one by itself."""
        ids = codes_of(np.asarray(values))
        ids[ids < 0] = ids.max(initial=-1) + 1 + np.arange(np.count_nonzero(ids < 0))
        return cls(ids, name, kind)

    @cached_property
    def sizes(self) -> Indices:
        """The number of rows in each unit."""
        return np.bincount(self.ids)

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def are_rows(self) -> bool:
        """Whether no two rows share a unit."""
        return self.count == len(self.ids)

    def take(self, rows: np.ndarray) -> Self:
        """The units of some rows, given as row numbers or as a mask."""
        kept = self.ids[rows]
        return replace(self, ids=np.cumsum(np.bincount(kept) > 0)[kept] - 1)

    @property
    def sentence(self) -> str:
        """What a report says about them."""
        if self.are_rows:
            return "The tests take each row as independent of the others."
        if self.kind == "duplicates":
            return (
                f"Some rows are identical, so the tests count the {self.count:,} distinct "
                f"rows, and not all {len(self.ids):,}."
            )
        cluster = "look like ids, and the errors may" if self.is_id else "are many, and the errors"
        why = f", because they {cluster} cluster within them" * (self.kind == "column")
        return (
            f"The tests take the {self.count:,} values of “{self.name}” as independent, and not "
            f"the {len(self.ids):,} rows{why}."
        )


def independent_units(
    view: View, outcome: np.ndarray | None = None, texts: Sequence[str] | None = None
) -> Units:
    """The view's groups, or else a column within which errors cluster, or else its duplicates.

    Args:
        view: With or without activations and labels.
        outcome: A number or a flag for each row, to look for clusters in instead of the errors.
            Higher is worse.
        texts: The text of each row. Equal texts are duplicates.
    """
    if view.groups is not None:
        return Units.of(view.groups, view.group_name)
    labels = view.predictions if view.labels is None else view.labels
    if outcome is None:
        outcome = (labels >= 0) & (labels != view.predictions)
    means = np.bincount(labels + 1, outcome) / np.bincount(labels + 1).clip(1)
    clustering = _clustering_column(view.columns or {}, outcome - means[labels + 1])
    return clustering or _duplicates(view, texts) or Units.of_rows(len(view))


def is_named_like_id(name: str) -> bool:
    """Whether a column's name says that its values only identify something."""
    return bool(_ID_NAME.search(name))


def _clustering_column(columns: Mapping[str, np.ndarray], residuals: Floats) -> Units | None:
    """The column of many repeated values within which the residuals agree the most clearly."""
    best, found = 0.0, None
    for name, column in columns.items():
        kind = column.dtype.kind
        if kind in "Mmb" or (kind == "f" and np.any(column > np.floor(column))):
            continue
        units, named = Units.of(column, name, "column"), is_named_like_id(name)
        repeated = np.count_nonzero(units.sizes > 1)
        is_category = not named and units.sizes.max() > _LARGEST_SHARE * len(column)
        # Parsing texts as times comes last, since it takes longest where few of them repeat.
        if repeated < _FEWEST_IDS or is_category or as_times(column).dtype.kind in "Mm":
            continue
        z, with_weakest = _clustering_z(units, residuals, kind in "iuf" and not named)
        # Clustering too weak to prove still gives false slices. So for ids any is enough, unless
        # the weakest values stand out, which that would hide.
        if z > best and (z > _LEAST_Z or with_weakest - z < _LEAST_Z):
            is_id = named or _has_attributes(units, columns)
            clusters = repeated >= _FEWEST_VALUES and z > _LEAST_Z
            if is_id or (clusters and not _few_stand_out(units, residuals)):
                best, found = z, replace(units, is_id=is_id)
    return found


def _few_stand_out(units: Units, residuals: Floats) -> bool:
    """Whether a few units are each clearly weak, and the others are alike.

    Such values are findings, as three of fifty states would be.
    """
    weak = np.bincount(units.ids, residuals) > _OUTLIER_Z * residuals.std() * np.sqrt(units.sizes)
    if not 0 < weak.sum() <= _MOST_OUTLIERS:
        return False
    rest = residuals[others := ~weak[units.ids]]
    return _clustering_z(units.take(others), rest - rest.mean(), False)[1] < _LEAST_Z


def _has_attributes(units: Units, columns: Mapping[str, np.ndarray]) -> bool:
    """Whether two columns that cut across each other are constant in each unit, as sex and site.

    A category has only coarser ones above it, as a city has its region and its country.
    """

    def determines(codes: Indices, others: Indices) -> bool:
        of_code = np.zeros(codes.max() + 1, others.dtype)
        of_code[codes] = others
        return np.array_equal(of_code[codes], others)

    every = (codes_of(column) + 1 for column in columns.values())
    constant = [codes for codes in every if determines(units.ids, codes)]
    return any(not (determines(a, b) or determines(b, a)) for a, b in combinations(constant, 2))


def _clustering_z(units: Units, residuals: Floats, may_be_quantity: bool) -> tuple[float, float]:
    """How far the products of residuals within units exceed chance, in standard deviations.

    One or two weak values among many are a finding, and do not make the column a unit. So the first
    figure leaves out the two highest units, and the second has all.
    """
    sums, squares, fourths = (np.bincount(units.ids, residuals**power) for power in (1, 2, 4))
    products, variances = sums**2 - squares, 2 * (squares**2 - fourths)
    if may_be_quantity:
        # What neighbouring values share as well, as ages do, is a trend and no cluster.
        pairs = units.sizes * (units.sizes - 1)
        within = products.sum() / pairs.sum()
        trend = max(0.0, float(sums[1:] @ sums[:-1] / (units.sizes[1:] @ units.sizes[:-1])))
        if trend > within / 3 and within - trend < _LEAST_CORRELATION * residuals.var():
            return 0.0, 0.0
        products, variances = products - trend * pairs, 1.5 * variances
    order = np.argsort(products)
    running = products[order].cumsum() / np.sqrt(variances[order].cumsum().clip(1e-12))
    return float(running[-3]), float(running[-1])


def _duplicates(view: View, texts: Sequence[str] | None) -> Units | None:
    """Rows that are copies of each other: in their texts, their features or all their values."""
    copies = None
    if texts is not None:
        copies = codes_of(np.array(texts, object))
    elif view.neurons:
        some = np.linspace(0, view.neurons - 1, min(view.neurons, _COMPARED_FEATURES)).astype(int)
        features = np.vstack([view.activations[block][:, some] for block in view.blocks()])
        if _tied_beyond_chance([*features.T], []) is not None:
            import pandas as pd

            # Sparse features may agree in the few that were compared, so all of them decide.
            parts = (pd.DataFrame(view.activations[block]) for block in view.blocks())
            copies = np.concatenate([pd.util.hash_pandas_object(p, index=False) for p in parts])
    if copies is None and view.columns:
        scores = [*view.logits.T[:2]] if view.has_scores else []
        copies = _tied_beyond_chance([*view.columns.values()], scores)
    if copies is None:
        return None
    units = Units.of(copies)
    # Very many equal rows are a common value, such as all zeros, and not copies of one row.
    common = units.sizes[units.ids] > max(2, _LARGEST_SHARE / 2 * len(view))
    units = Units.of(np.where(common, np.nan, units.ids), None, "duplicates")
    return None if units.are_rows else units


def _tied_beyond_chance(inputs: list[np.ndarray], scores: list[np.ndarray]) -> Indices | None:
    """A number shared by equal rows, unless columns with few values would tie as often anyway."""

    def tied_share(values: np.ndarray) -> float:
        counts = np.unique_counts(values).counts.astype(float)
        return float(counts @ (counts - 1)) / max(1, len(values) * (len(values) - 1))

    rows, tied, chance, coarse = np.zeros(len(inputs[0]), np.int64), 1.0, 1.0, []
    for at, column in enumerate([*inputs, *scores]):
        codes = codes_of(column) + 1
        hashes = np.random.default_rng(at).integers(2**62, size=codes.max() + 1)[codes]
        is_real = column.dtype.kind == "f" and np.any(column > np.floor(column))
        finer = tied_share(rows + hashes)
        # A copy may have an id of its own. A score that follows from the inputs tells nothing.
        is_id = codes.max() == len(rows) and not is_real
        # Nor does another name for the same category, such as a country's code.
        is_synonym = not is_real and finer == tied == tied_share(codes)
        if is_id or is_synonym or (at >= len(inputs) and finer == tied):
            continue
        if not finer:
            return None
        rows, tied, chance = rows + hashes, finer, chance * tied_share(codes)
        coarse += [] if is_real else [hashes]
    # Where rows tie by chance, many more of them differ in just one column.
    if tied < 2 * chance or any(tied_share(rows - hashes) > 2 * tied for hashes in coarse):
        return None
    return rows
