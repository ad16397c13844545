"""The symbolic conceptual view (Definition 2 of Hirth and Hanika), and its file."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.errors import BadInput
from conceptviews_shared.views.mapped import map_array, write_npz
from conceptviews_shared.views.view import neuron_names

FORMAT = 1


def attribute_count(scale: str, levels: int, neurons: int) -> int:
    return neurons * (2 if scale == "dichotomic" else levels - 1)


@dataclass(frozen=True, eq=False)
class SymbolicView:
    """One level a neuron for each object and each class: 0 or 1 on the one-bit scales.

    Each level above 0 is an attribute, which a row has if it reaches that level. Only the
    dichotomic scale also has the negations.
    """

    scale: str
    objects: NDArray[np.uint8]
    classes: NDArray[np.uint8]
    levels: int = 2
    fitted_on: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    """The objects whose predictions chose the scale's parameters. No fidelity may count them."""
    features: tuple[str, ...] | None = None
    """None where they are numbered."""

    @property
    def negated(self) -> bool:
        return self.scale == "dichotomic"

    @property
    def attribute_count(self) -> int:
        return attribute_count(self.scale, self.levels, self.classes.shape[1])

    def attribute_names(self, *, positive_only: bool = False) -> list[str]:
        names = list(self.features or neuron_names(self.classes.shape[1]))
        if self.levels > 2:
            return [f"{name} ≥ {level}" for name in names for level in range(1, self.levels)]
        if self.negated and not positive_only:
            return names + [f"not {name}" for name in names]
        return names

    def incidence(
        self, levels: NDArray[np.uint8], *, positive_only: bool = False
    ) -> NDArray[np.bool_]:
        """Rows of `objects` or `classes` as rows of a formal context, in the order of the names."""
        if self.levels > 2:
            reached = levels[:, :, None] >= np.arange(1, self.levels, dtype=np.uint8)
            return reached.reshape(len(levels), self.attribute_count)
        if self.negated and not positive_only:
            return np.hstack([levels > 0, levels == 0])
        return levels > 0


def write_symbolic(view: SymbolicView, path: Path) -> None:
    write_npz(path, {"format": FORMAT} | {k: v for k, v in vars(view).items() if v is not None})


def open_symbolic(path: Path) -> SymbolicView:
    with np.load(path) as file:
        if file["format"] > FORMAT:
            raise BadInput(f"{path.name}: a newer release of conceptviews wrote this symbolic view")
        return SymbolicView(
            scale=str(file["scale"]),
            objects=map_array(path, "objects"),
            classes=file["classes"],
            levels=int(file["levels"]),
            fitted_on=file["fitted_on"],
            features=tuple(file["features"].tolist()) if "features" in file else None,
        )
