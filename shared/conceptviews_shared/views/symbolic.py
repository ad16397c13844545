"""The symbolic conceptual view (Definition 2 of Hirth and Hanika), and its file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.views.npz import map_array, write_npz
from conceptviews_shared.views.view import neuron_name

FORMAT = 1


@dataclass(frozen=True, eq=False)
class SymbolicView:
    """One level a neuron for each object and each class: 0 or 1 on the one-bit scales."""

    scale: str
    objects: NDArray[np.uint8]
    classes: NDArray[np.uint8]

    def attribute_names(self, *, positive_only: bool = False) -> list[str]:
        names = [neuron_name(neuron) for neuron in range(self.classes.shape[1])]
        return names if positive_only else names + [f"not {name}" for name in names]

    def incidence(
        self, levels: NDArray[np.uint8], *, positive_only: bool = False
    ) -> NDArray[np.bool_]:
        """Rows of `objects` or `classes` as rows of a formal context, in the order of the names."""
        return levels > 0 if positive_only else np.hstack([levels > 0, levels == 0])


def write_symbolic(view: SymbolicView, path: Path) -> None:
    write_npz(
        path,
        {"format": FORMAT, "scale": view.scale, "objects": view.objects, "classes": view.classes},
    )


def open_symbolic(path: Path) -> SymbolicView:
    with np.load(path) as file:
        return SymbolicView(str(file["scale"]), map_array(path, "objects"), file["classes"])
