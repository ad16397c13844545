"""The whole comparison of a new model with an old one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

from conceptviews.auditing.audit import Slices
from conceptviews.auditing.diff.checks import Checks, count_changes
from conceptviews.auditing.diff.matching import match_features
from conceptviews.auditing.diff.pairing import Pairing, pair_up
from conceptviews.auditing.diff.results import ChangeSummary, DiffOptions
from conceptviews.auditing.diff.slices import changed_slices
from conceptviews.auditing.diff.tables import Rows, change_table, check_table, feature_table
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Notice, validated, warned
from conceptviews_shared.views.soundness import warn_about
from conceptviews_shared.views.view import View

_NAMED_DROPS = 5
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
    _pairing: Pairing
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
        """A DataFrame of the tests: overall, of recall, of metadata and of precision."""
        return _frame(check_table(self.summary))

    @cached_property
    def features(self) -> Any:
        """A DataFrame of both models' features, and which are shared. Learned on first use."""
        return _frame(feature_table(match_features(self._pairing, self._seed)))

    def to_pandas(self) -> Any:
        """A row for each object whose prediction changed."""
        return _frame(change_table(self._pairing, self.summary.slices))

    def _lines(self) -> Iterator[str]:
        summary = self.summary
        counts = f"{summary.changed:,} of {summary.objects:,} predictions changed"
        if summary.overall:
            counts = f"{summary.overall.fixed:,} fixed, {summary.overall.broken:,} broken"
        yield f"From {summary.old} to {summary.new}: {summary.verdict} ({counts})"
        failed = [check for check in summary.checks if check.regressed]
        for check in (*failed, *summary.untested_drops[:_NAMED_DROPS]):
            change = f"{check.old_accuracy:.1%} to {check.new_accuracy:.1%}"
            doubt = "" if check.regressed else f" (too few to tell: {check.objects:,} objects)"
            yield f"  {check.condition or 'overall'}: {change}{doubt}"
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

    It has `regressed` if overall accuracy, a class's recall or precision, a metadata value or a
    slice is worse by more than `tolerance`, in paired tests that together raise a false alarm at
    most 5% of the time. Rows of one group count as one piece of evidence. Without labels there is
    no verdict, and the slices are those on which the two models disagree.

    Args:
        old, new: Views of the same objects and classes, in any order if they are named. They may
            have different features, or only predictions.
        tolerance: The drop that is acceptable, as a share: 0.01 is one point of accuracy.
        texts: The text of each of the new view's objects, if words may describe slices too.
        seed: Chooses the halves that find and confirm slices.

    Raises:
        BadInput: if the views are of other objects or classes.

    >>> import numpy as np
    >>> labels, objects = np.arange(400) % 2, [f"{row}.jpg" for row in range(400)]
    >>> def view(name, wrong):
    ...     return View(predictions=labels ^ wrong, labels=labels, objects=objects, name=name)
    >>> diff(view("v1", np.arange(400) < 4), view("v2", np.arange(400) % 20 == 19))
    From v1 to v2: regressed (4 fixed, 20 broken)
      overall: 99.0% to 95.0%
      class is 1: 99.0% to 90.0%
      predicted class is 0: 99.0% to 90.9%
    """
    options = validated(DiffOptions, tolerance=tolerance, seed=seed)
    if not (isinstance(old, View) and isinstance(new, View)):
        raise BadInput("`diff` compares two views: see `extract` and `View.load`")
    if texts is not None and len(texts := list(texts)) != len(new):
        raise BadInput(f"texts: there are {len(texts):,} for {len(new):,} objects")
    pairing = pair_up(old, new, texts)
    warn_about(old, new)
    summary = summarise_changes(pairing, options)
    return warned(Changes(summary, pairing, options.seed), summary.notices)


def summarise_changes(pairing: Pairing, options: DiffOptions) -> ChangeSummary:
    """Run all the tests, and give the verdict."""
    checks = Checks(pairing, options.tolerance)
    overall = checks.overall()
    classes, precision, metadata = checks.recall(), checks.precision(), checks.metadata()
    slices, tested = changed_slices(checks, options.seed)
    made = [overall, *classes, *precision, *metadata] if overall else []
    regressed = any(each.regressed for each in made) or any(each.regressed for each in slices)
    notices = list(pairing.notices)
    if not regressed and all(each.detectable_drop is None for each in made):
        notices.append(_TOO_FEW if overall else _NO_LABELS)
    return ChangeSummary(
        **dict(count_changes(pairing)) | {"overall": overall},
        verdict="regressed" if regressed else "no regression" if overall else "no labels",
        tolerance=options.tolerance,
        classes=classes,
        precision=precision,
        metadata=metadata,
        left_out=checks.left_out(),
        like_labels=checks.like_labels,
        slices=slices,
        tested_slices=tested,
        notices=notices,
    )
