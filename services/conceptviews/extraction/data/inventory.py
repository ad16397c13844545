"""What is known of a data set's objects before any model has seen them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from conceptviews_shared.files.cells import decimal_mark, typed_column
from conceptviews_shared.records import Notice
from conceptviews_shared.views.labels import LabelledObjects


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
    has_order: bool = True
    """Whether the user knows this order, so that a table without names may follow it."""

    def __len__(self) -> int:
        return len(self.labelled.labels)

    def columns(self, places: np.ndarray) -> dict[str, np.ndarray]:
        """The metadata of these objects as a view holds it. The place -1 has none."""
        point = decimal_mark(cells[:200] for cells in self.metadata.values())
        return {
            title: typed_column([cells[at] if at >= 0 else "" for at in places.tolist()], point)
            for title, cells in self.metadata.items()
        }
