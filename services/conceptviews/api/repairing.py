"""`repair`: a new head for a view, and for the model that the view was taken from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any, TypeVar

from conceptviews.auditing.repair.repair import fit_repair, with_head
from conceptviews.auditing.repair.results import (
    GroupAccuracies,
    RepairOptions,
    RepairSummary,
    SliceAccuracies,
    WorstClass,
)
from conceptviews.extraction.writing.copies import copy_with_head
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Tabular, validated, warned
from conceptviews_shared.views.soundness import warn_about
from conceptviews_shared.views.view import LinearHead, View

if TYPE_CHECKING:
    from conceptviews.api.triggers import FoundTrigger

Model = TypeVar("Model")


@dataclass(frozen=True, eq=False, repr=False)
class Repair(Tabular):
    """What `repair` gives."""

    view: View
    """The same activations, with the head that `verdict` names."""
    summary: RepairSummary
    _old: LinearHead

    @property
    def verdict(self) -> str:
        """Which head `view` has: "repaired", "retrained" (plainly) or "kept" (the old one)."""
        return self.summary.verdict

    @property
    def overall(self) -> GroupAccuracies:
        """The accuracy `before`, `retrained` and `repaired`, as the next two have it."""
        return self.summary.overall

    @property
    def worst_class(self) -> WorstClass:
        return self.summary.worst_class

    @property
    def slices(self) -> list[SliceAccuracies]:
        return self.summary.slices

    def applied_to(self, model: Model) -> Model:
        """A copy of the PyTorch or Keras model that the view was taken from, with the new head."""
        return copy_with_head(model, self._old, self.view.head)

    def to_pandas(self) -> Any:
        """The accuracies overall, on the worst class, balanced over the classes, and on slices."""
        import pandas as pd

        rows = self.summary.rows()
        columns = ["objects", "before", "retrained", "repaired", "p_value"]
        return pd.DataFrame(map(dict, rows.values()), list(rows), columns).astype(
            {"objects": "Int64"}
        )

    def __repr__(self) -> str:
        return self.summary.in_text()

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.summary.conclusion)}</p>{super()._repr_html_()}"


def repair(
    view: View,
    slices: Iterable[str] | None = None,
    *,
    trigger: "FoundTrigger | None" = None,
    texts: Sequence[str] | None = None,
    tolerance: float = 0.01,
    seed: int = 0,
) -> Repair:
    """Retrain a view's head, so that it leans less on the avoidable slices that `audit` confirms.

    The figures are cross-validated: for each fold, the slices are found and the heads are fitted on
    the other folds alone. The head that is given is then fitted to all rows, and keeps the model's
    threshold and its balance between the classes. It is the old one, unless a new one gains beyond
    chance, does not make the worst class worse, and stays within the tolerance.

    Args:
        view: With a head and labels, of rows that the model was not trained on.
        slices: The ids of those to repair, such as ["s1"]. By default, all that are avoidable,
            and none if a trigger is given.
        trigger: One that `find_triggers` gave with this view. The head is then also trained on
            inputs with the trigger added, and on those of its class with it hidden.
        tolerance: How much accuracy and balanced accuracy a new head may lose, as a share.
        texts, seed: As for `audit`, whose ids they decide.

    Example:
        repaired = repair(extract(model, validation_loader))
        better_model = repaired.applied_to(model)
    """
    picked = [slices] if isinstance(slices, str) else [str(each) for each in slices or ()]
    options = validated(RepairOptions, slices=picked, tolerance=tolerance, seed=seed)
    changed = None
    if trigger is not None and view.labels is not None:
        if not hasattr(trigger, "changed_rows"):
            raise BadInput("trigger: give one of those that `find_triggers` returned")
        changed = trigger.changed_rows(view, seed)
    fitted = fit_repair(view, options, None if texts is None else list(texts), changed=changed)
    warn_about(view)
    result = Repair(with_head(view, fitted.head), fitted.summary, view.head)
    return warned(result, fitted.summary.warnings)
