"""Formal concept analysis in Python: a context, and all that follows from it."""

import difflib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conceptviews.api.incidence import as_crosses, frame_cells
from conceptviews.api.lattices import Concept, Lattice, each_concept, watched
from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca import concepts, implications, reduction
from conceptviews_shared.fca.bitsets import Indices
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.effort import DEFAULT_BUDGET, DEFAULT_EFFORT, MAX_SUPPORT, format_of
from conceptviews_shared.fca.formats import registry
from conceptviews_shared.fca.implications import Implication

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import sparray, spmatrix

__all__ = ["Concept", "Context", "Implication", "Lattice"]

Names = str | int | Iterable[str | int]
"""Numbers too, as in the default index of pandas."""


class Context:
    """Objects, attributes, and which object has which. A repeated name gets a number.

    `incidence` is objects × attributes. It may be an array, lists or a SciPy sparse matrix.
    Past its `budget` a method raises BadInput. `min_support` keeps what that many objects support.

    >>> animals = Context(["duck", "owl", "pike"], ["flies", "swims"], [[1, 1], [1, 0], [0, 1]])
    >>> animals.extent("flies")
    ('duck', 'owl')
    >>> animals.concept(objects="owl") & animals.concept(attributes="swims")
    Concept(extent=('duck',), intent=('flies', 'swims'))
    """

    def __init__(
        self,
        objects: Iterable[object],
        attributes: Iterable[object],
        incidence: "ArrayLike | sparray | spmatrix",
    ) -> None:
        rows, columns = tuple(objects), tuple(attributes)
        self._formal = FormalContext(rows, columns, as_crosses(incidence, rows, columns))

    @classmethod
    def _of(cls, formal: FormalContext) -> "Context":
        context = object.__new__(cls)
        context._formal = formal
        return context

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Context":
        """From `.cxt`, `.ctx`, `.csv`, `.tsv`, `.txt`, `.xlsx`, `.dat`, `.cex` or `.json`."""
        if not Path(path).is_file():
            raise BadInput(f"{os.fspath(path)}: there is no such file")
        return cls._of(registry.read_context(Path(path), os.fspath(path)))

    @classmethod
    def from_pandas(cls, table: "pd.DataFrame") -> "Context":
        """The index names the objects, and the columns the attributes. A missing value is no."""
        return cls(table.index, table.columns, frame_cells(table))

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.incidence.copy(), list(self.objects), list(self.attributes))

    def write(self, path: str | os.PathLike[str]) -> None:
        """As `.cxt`, `.csv` or `.json`."""
        writer = registry.WRITERS[format_of(Path(path), registry.WRITERS)]
        Path(path).write_bytes(writer(self._formal))

    @property
    def objects(self) -> tuple[str, ...]:
        return self._formal.objects

    @property
    def attributes(self) -> tuple[str, ...]:
        return self._formal.attributes

    @property
    def incidence(self) -> NDArray[np.bool_]:
        """objects × attributes, read-only. A sparse context builds it when it is asked for."""
        cells = self._formal.incidence.view()
        cells.flags.writeable = False
        return cells

    def intent(self, objects: Names) -> tuple[str, ...]:
        """A′: the attributes that all these objects have."""
        return self.concept(objects=objects).intent

    def extent(self, attributes: Names) -> tuple[str, ...]:
        """B′: the objects that have all these attributes."""
        return self.concept(attributes=attributes).extent

    def concept(self, *, objects: Names | None = None, attributes: Names | None = None) -> Concept:
        """The least concept with these objects, or the greatest with these attributes."""
        if objects is not None and attributes is None:
            shared = self._formal.intent_of(positions(objects, self.objects, "object"))
            return Concept(self._formal, self._formal.extent_of(shared))
        if attributes is not None and objects is None:
            wanted = positions(attributes, self.attributes, "attribute")
            return Concept(self._formal, self._formal.extent_of(wanted))
        raise BadInput("give either objects or attributes")

    def clarified(self) -> "Context":
        """Without repeated rows and columns."""
        return self._of(self._formal.clarified())

    def reduced(self) -> "Context":
        """Only the irreducible objects and attributes, which give the same lattice."""
        with watched("reducing", DEFAULT_BUDGET) as effort:
            return self._of(reduction.reduced(self._formal, effort))

    def count_concepts(self, *, min_support: int = 0, budget: int = DEFAULT_BUDGET) -> int:
        """In constant memory."""
        with watched("counting concepts", budget) as effort:
            return concepts.count_concepts(self._formal, as_support(min_support), effort).exactly()

    def concepts(self, *, min_support: int = 0, budget: int = DEFAULT_BUDGET) -> Iterator[Concept]:
        """Each concept as it is found, in bounded memory."""
        with watched("finding concepts", budget) as effort:
            quiet = replace(effort, progress=DEFAULT_EFFORT.progress)  # The caller sets the pace.
            for batch in concepts.stream_concepts(self._formal, as_support(min_support), quiet):
                yield from each_concept(batch)

    def lattice(self, *, min_support: int = 0, budget: int = DEFAULT_BUDGET) -> Lattice:
        """All concepts, or with `min_support` the iceberg."""
        with watched("finding concepts", budget) as effort:
            found = concepts.find_concepts(self._formal, as_support(min_support), effort)
        return Lattice(found, budget)

    def canonical_basis(
        self, *, min_support: int = 0, budget: int = DEFAULT_BUDGET
    ) -> list[Implication]:
        """The fewest implications from which all valid ones follow."""
        with watched("finding the canonical basis", budget) as effort:
            return list(implications.canonical_basis(self._formal, as_support(min_support), effort))

    def _repr_html_(self) -> str:
        first = (np.arange(min(60, count)) for count in self._formal.shape)
        corner = self._of(self._formal.subcontext(*first)).to_pandas()
        corner = corner.map(lambda cross: "×" if cross else "")
        return f"{corner.to_html()}<p>{repr(self)[1:-1]}</p>"

    def __repr__(self) -> str:
        return f"<Context of {len(self.objects):,} objects × {len(self.attributes):,} attributes>"


def positions(names: Names, among: Sequence[str], kind: str) -> Indices:
    """One name stands for a set of one, and not for its letters."""
    found, places = [], {name: at for at, name in enumerate(among)}
    if isinstance(names, str) or not isinstance(names, Iterable):
        names = [names]
    for name in map(str, names):
        if name not in places:
            nearest = difflib.get_close_matches(name, among, n=1, cutoff=0)
            hint = f"; the nearest is {nearest[0]!r}" if nearest else ""
            raise BadInput(f"no {kind} is named {name!r}{hint}")
        found.append(places[name])
    return np.array(found, np.intp)


def as_support(min_support: object) -> int:
    if not isinstance(min_support, Integral) or not 0 <= int(min_support) <= MAX_SUPPORT:
        raise BadInput(f"min_support is a number of objects, not {min_support!r}")
    return int(min_support)
