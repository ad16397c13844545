"""What every scale offers, and how one is applied and scored."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from conceptviews.scaling.results import ScaleName
from conceptviews_shared.views.hamming import matching_classes
from conceptviews_shared.views.mapped import map_file
from conceptviews_shared.views.symbolic import SymbolicView
from conceptviews_shared.views.view import View, given_features, row_blocks

Rows = NDArray[np.float32]
Levels = NDArray[np.uint8]


class Scale(ABC):
    """A rule that turns each value of a view into a level, with its parameters chosen.

    An object's levels come from its own activations alone, never from the model's prediction.
    """

    name: ClassVar[ScaleName]
    levels: int = 2

    @property
    @abstractmethod
    def setting(self) -> str:
        """The parameters in words."""

    @abstractmethod
    def object_levels(self, activations: Rows) -> Levels: ...

    @abstractmethod
    def class_levels(self, weights: Rows) -> Levels: ...

    def apply(self, view: View, scratch: Path | None = None) -> SymbolicView:
        """With a `scratch` folder, the objects' levels are kept in a file there."""
        objects = np.empty(shape := view.activations.shape, np.uint8)
        if scratch:
            objects = map_file(scratch / self.name, np.uint8, shape, "w+")
        for block in row_blocks(len(objects), view.neurons):
            objects[block] = self.object_levels(view.activations[block])
        names = given_features(view)
        classes = self.class_levels(view.head.weights)
        return SymbolicView(self.name, objects, classes, self.levels, features=names)

    def fidelity(self, view: View) -> float:
        """The share of objects whose symbols match the class that the model predicts."""
        return float(np.mean(matching_classes(self.apply(view)).classes == view.predictions))
