"""`scale`: a view becomes symbols."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from conceptviews.api.contexts import Context
from conceptviews.scaling.results import ScalingOptions, ScalingSummary
from conceptviews.scaling.scales import scale_view
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Tabular, validated, warned
from conceptviews_shared.views.hamming import matching_classes
from conceptviews_shared.views.soundness import warn_about
from conceptviews_shared.views.symbolic import SymbolicView
from conceptviews_shared.views.view import View


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Symbols(Tabular, SymbolicView):
    """What `scale` gives: `objects` and `classes` as one level a feature, on the named `scale`."""

    fidelity: float
    """How often the symbols give the model's prediction, on objects that did not choose them."""
    _view: View
    _summary: ScalingSummary

    def context(self, rows: Literal["classes", "objects"] = "classes") -> Context:
        """The classes, or the objects, and their attributes."""
        view = self._view
        names = {"classes": view.classes, "objects": map(view.object_name, range(len(view)))}
        if rows not in names:
            raise BadInput(f"rows: expected 'classes' or 'objects', but got {rows!r}")
        return Context(names[rows], self.attribute_names(), self.incidence(getattr(self, rows)))

    def to_pandas(self) -> Any:
        """Each scale that was tried, with its attributes and its held-out fidelity."""
        import pandas as pd

        return pd.DataFrame(map(dict, self._summary.trials))


def scale(
    view: View,
    scale: str = "auto",
    *,
    levels: int | None = None,
    object_threshold: float | str = 0.0,
    class_threshold: float | str = 0.0,
    seed: int = 0,
) -> Symbols:
    """Turn activations (objects × features) and weights (classes × features) into attributes.

    On the dichotomic scale a row has the attribute n if its value there is above the threshold,
    and "not n" otherwise. Fidelity is the share of objects whose nearest class, by their
    attributes alone, is the model's prediction.

    Args:
        view: A view with a head.
        scale: "dichotomic", "top-k", "relative", "graded", or "auto" for the simplest of them
            whose fidelity reaches 0.85.
        levels: Of the graded scale.
        object_threshold, class_threshold: Where the dichotomic scale cuts: a number, "mean",
            "median", "neuron-median" or "kde".
        seed: Chooses the half of the objects on which a scale's parameters are fitted.

    >>> view = View([[2, -1], [-1, 1]], [[1, -1], [-1, 1]], classes=["cat", "dog"])
    >>> symbols = scale(view, "dichotomic")
    >>> symbols.fidelity, symbols.context().intent("cat")
    (1.0, ('n0', 'not n1'))
    """
    view.require_one_label("scale")
    warn_about(view)
    cuts = {"object_threshold": object_threshold, "class_threshold": class_threshold}
    scaled = scale_view(view, validated(ScalingOptions, scale=scale, levels=levels, **cuts), seed)
    kept = matching_classes(scaled.symbolic).classes == view.predictions
    fidelity = float(np.delete(kept, scaled.symbolic.fitted_on).mean())
    symbols = Symbols(
        **vars(scaled.symbolic), fidelity=fidelity, _view=view, _summary=scaled.summary
    )
    return warned(symbols, scaled.summary.notices)
