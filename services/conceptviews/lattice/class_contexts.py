"""The symbolic class view as a formal context."""

from collections.abc import Sequence
from dataclasses import replace

from conceptviews.lattice.baseline import shuffled
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.views.symbolic import SymbolicView


def class_context(
    view: SymbolicView, classes: Sequence[str], *, positive_only: bool = False
) -> FormalContext:
    attributes = view.attribute_names(positive_only=positive_only)
    incidence = view.incidence(view.classes, positive_only=positive_only)
    return FormalContext(classes, attributes, incidence)


def shuffled_view(view: SymbolicView, seed: int) -> SymbolicView:
    return replace(view, classes=shuffled(view.classes, seed))


def one_bit_view(symbolic: SymbolicView, dichotomic: SymbolicView) -> SymbolicView:
    """The view for a diagram. A graded scale's low levels, true of most, would fill it."""
    return symbolic if symbolic.levels == 2 else dichotomic
