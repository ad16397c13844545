"""The whole comparison of a new model with an old one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

from conceptviews.auditing.audit import Slices
from conceptviews.auditing.diff.groups import changed_slices
from conceptviews.auditing.diff.matching import match_features
from conceptviews.auditing.diff.pairing import pair_up
from conceptviews.auditing.diff.results import ChangeSummary, DiffOptions
from conceptviews.auditing.diff.tables import Rows, change_table, check_table, feature_table
from conceptviews.auditing.diff.tallies import Tallies
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Notice, validated, warned
from conceptviews_shared.views.view import View

_NO_LABELS = Notice(
    code="no_labels",
    message="There are no labels, so nothing counts as fixed or broken, and no check can fail.",
)
_TOO_FEW = Notice(
    code="too_few_objects",
    message="With so few labelled objects, no drop in accuracy could have failed the check.",
)


@dataclass(frozen=True, eq=False, repr=False)
class Changes:
    """What `diff` finds. Any other field of `changes` in `result.json` is an attribute too."""

    summary: ChangeSummary
    _tallies: Tallies
    _seed: int

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "summary" or name not in (fields := self.summary.flat()):
            raise AttributeError(f"'Changes' object has no attribute {name!r}")
        return fields[name]

    @property
    def regressed(self) -> bool:
        """Whether anything is worse by more than the tolerance, beyond chance."""
        return self.summary.verdict == "regressed"

    @property
    def slices(self) -> Slices:
        """The confirmed groups. Each one's `members` are rows of the new view."""
        return Slices(self.summary.slices)

    @cached_property
    def checks(self) -> Any:
        """A DataFrame with a row for all objects, for each class and for each metadata value."""
        return _frame(check_table(self.summary))

    @cached_property
    def features(self) -> Any:
        """A DataFrame of both models' features, and which are shared. Learned on first use."""
        return _frame(feature_table(match_features(self._tallies.pairing, self._seed)))

    def to_pandas(self) -> Any:
        """A row for each object whose prediction changed."""
        return _frame(change_table(self._tallies, self.summary.slices))

    def _lines(self) -> Iterator[str]:
        summary = self.summary
        counts = f"{summary.changed:,} of {summary.objects:,} predictions changed"
        if summary.overall:
            counts = f"{summary.overall.fixed:,} fixed, {summary.overall.broken:,} broken"
        yield f"From {summary.old} to {summary.new}: {summary.verdict} ({counts})"
        for check in summary.checks:
            if check.regressed:
                accuracies = f"{check.old_accuracy:.1%} to {check.new_accuracy:.1%}"
                yield f"  {check.condition or 'overall'}: {accuracies}"
        for each in summary.slices:
            conditions = " and ".join(each.conditions)
            yield f"  {each.id} ({each.change}): {conditions} ({each.objects:,} objects)"

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>{self.checks._repr_html_()}"


def _frame(table: Rows) -> Any:
    import pandas as pd

    return pd.DataFrame(columns=next(table), data=list(table))


def diff(
    old: View, new: View, *, tolerance: float = 0, texts: Sequence[str] | None = None, seed: int = 0
) -> Changes:
    """Tell what a new model fixes and breaks, and whether it is safe to ship.

    It has `regressed` if overall accuracy, a class, a metadata value or a confirmed slice is worse
    by more than `tolerance`, in paired tests that together raise a false alarm at most 5% of the
    time. Without labels, the slices are the groups on which the two models disagree.

    Args:
        old, new: Views of the same objects and classes, in any order if they are named. They may
            have different features.
        tolerance: The drop that is acceptable, as a share: 0.01 is one point of accuracy.
        texts: The text of each of the new view's objects, if words may describe slices too.
        seed: Chooses the halves that find and confirm slices.

    Raises:
        BadInput: if the views are of other objects or classes.

    >>> import numpy as np
    >>> labels, objects = np.arange(400) % 2, [f"{row}.jpg" for row in range(400)]
    >>> def view(name, wrong):
    ...     logits = np.where(wrong, 1 - labels, labels) - 0.5
    ...     return View(np.ones((400, 1)), logits=logits, labels=labels, objects=objects, name=name)
    >>> diff(view("v1", np.arange(400) < 4), view("v2", np.arange(400) % 20 == 19))
    From v1 to v2: regressed (4 fixed, 20 broken)
      overall: 99.0% to 95.0%
      class is 1: 99.0% to 90.0%
    """
    options = validated(DiffOptions, tolerance=tolerance, seed=seed)
    if not (isinstance(old, View) and isinstance(new, View)):
        raise BadInput("`diff` compares two views: see `extract` and `View.load`")
    if texts is not None and len(texts := list(texts)) != len(new):
        raise BadInput(f"texts: there are {len(texts):,} for {len(new):,} objects")
    tallies = Tallies(pair_up(old, new), options.tolerance)
    summary = summarise_changes(tallies, texts, options.seed)
    return warned(Changes(summary, tallies, options.seed), summary.notices)


def summarise_changes(tallies: Tallies, texts: Sequence[str] | None, seed: int) -> ChangeSummary:
    overall, classes, metadata = tallies.overall(), tallies.by_class(), tallies.by_metadata()
    slices, tested = changed_slices(tallies, texts, seed)
    checks = [overall, *classes, *metadata] if overall else []
    regressed = any(each.regressed for each in checks) or any(each.regressed for each in slices)
    notices = list(tallies.pairing.notices)
    if not regressed and all(each.detectable_drop is None for each in checks):
        notices.append(_TOO_FEW if overall else _NO_LABELS)
    return ChangeSummary(
        **dict(tallies.flipped()) | {"overall": overall},
        verdict="regressed" if regressed else "no regression" if overall else "no labels",
        tolerance=tallies.tolerance,
        classes=classes,
        metadata=metadata,
        slices=slices,
        tested_slices=tested,
        notices=notices,
    )
