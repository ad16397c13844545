"""The whole audit of one view."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Any

import numpy as np

from conceptviews.auditing.labels.suspects import COLUMNS, Ranking, rank_labels
from conceptviews.auditing.metrics import confusion_cell, find_sink, metrics_of, weak_classes
from conceptviews.auditing.multilabel import joint_summary
from conceptviews.auditing.results import AuditSummary, IndependentUnit, Metrics, Verdict, WeakClass
from conceptviews.auditing.slices.combined import Outcomes, SearchResult, find_slices
from conceptviews.auditing.slices.description import describe_doubts, describe_slices, slice_lattice
from conceptviews.auditing.slices.readable.conditions import Conditions, readable_conditions
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Tabular
from conceptviews_shared.stats.rates import LEVEL
from conceptviews_shared.stats.units import independent_units
from conceptviews_shared.views.soundness import warn_about
from conceptviews_shared.views.view import View


class Slices(Tabular, list[Any]):
    """A list of groups, the most harmful first."""

    def to_pandas(self) -> Any:
        """A row for each group."""
        import pandas as pd

        rows = [each.model_dump(exclude={"examples", "folded"}) for each in self]
        return pd.DataFrame(
            rows, columns=None if rows else ["id", "conditions", "objects", "p_value"]
        )


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """What `audit` finds."""

    summary: AuditSummary
    _view: View
    ranking: Ranking | None
    search: SearchResult
    per_label: dict[str, "Audit"] = field(default_factory=dict)
    """Of a multi-label view: each label's own audit, whose p-values allow for no other label."""

    @property
    def verdict(self) -> str:
        """One of "confirmed", "no group beyond chance" or "too few errors to tell"."""
        return self.summary.verdict

    @property
    def metrics(self) -> Metrics | None:
        """The standard figures. None without labels."""
        return self.summary.metrics

    @property
    def slices(self) -> Slices:
        """The confirmed groups of errors. Each one's `members` are rows of the view."""
        return Slices(self.summary.slices)

    @property
    def weak_classes(self) -> list[WeakClass]:
        """The classes with a very low recall."""
        return self.summary.weak_classes

    @property
    def unit(self) -> IndependentUnit:
        """What the tests took as independent: rows, groups, a column's values or distinct rows."""
        return self.summary.unit

    @property
    def left_out(self) -> dict[str, str]:
        """The columns that gave no conditions, each with the reason."""
        return self.summary.left_out

    @property
    def unsure_groups(self) -> Slices:
        """Without labels: the confirmed groups of low confidence."""
        return Slices(self.summary.unsure_groups)

    @cached_property
    def suspect_labels(self) -> Any:
        """A DataFrame of the labelled objects, indexed by row, the most suspect first."""
        import pandas as pd

        if self.per_label:
            tables = [each.suspect_labels for each in self.per_label.values()]
            ranked = pd.concat(tables).sort_values("score", ascending=False, kind="stable")
            return ranked[: len(self._view)]
        if not self.ranking:
            return pd.DataFrame(columns=COLUMNS)
        return pd.DataFrame(self.ranking.table(self._view), self.ranking.rows, COLUMNS)

    def __repr__(self) -> str:
        groups = self.slices or self.unsure_groups
        names = (f"{g.id} ({g.label})" if g.label else g.id for g in groups)
        lines = (
            f"  {name}: {' and '.join(g.conditions)} ({g.objects:,} objects)"
            for name, g in zip(names, groups, strict=True)
        )
        weak = (
            f"  class {each.name} has a recall of {each.recall:.0%}" for each in self.weak_classes
        )
        return "\n".join([f"Audit of {self._view.name}: {self.verdict}", *lines, *weak])

    def _repr_html_(self) -> str:
        groups = self.slices or self.unsure_groups
        return (
            f"<p>{escape(repr(self).splitlines()[0])}</p>{groups._repr_html_() if groups else ''}"
        )


def audit(view: View, *, texts: Sequence[str] | None = None, seed: int = 0) -> Audit:
    """Find the groups on which a model fails, and the labels that may be wrong.

    Every slice of up to three conditions on class, metadata and words is scored on all rows. It
    counts if it beats the best slice of shuffled errors at the 5% level. With activations, slices
    on learned features are proposed by one half of the rows and tested on the other. Rows that
    belong together count as one unit. Without labels, the groups are those of low confidence.
    A multi-label view is audited label by label, and the labels share the 5%.

    Args:
        view: It needs only predictions, and is best with labels, scores and metadata.
        texts: The text of each object, if the words in them may be conditions too.
        seed: Chooses the halves. Slices on metadata and words do not depend on it.

    >>> labels, site = np.arange(400) % 2, np.repeat(["a", "b", "c", "d"], 100)
    >>> predicted = np.where((site == "d") & (np.arange(400) % 3 == 0), 1 - labels, labels)
    >>> audit(View(predictions=predicted, labels=labels, metadata={"site": site}))
    Audit of view: confirmed
      s1: site is d (100 objects)
    """
    if texts is not None and len(texts := list(texts)) != len(view):
        raise BadInput(f"texts: there are {len(texts):,} for {len(view):,} objects")
    warn_about(view)
    return audit_of(view, texts, seed)


def audit_of(
    view: View,
    texts: Sequence[str] | None,
    seed: int,
    level: float = LEVEL,
    conditions: Conditions | None = None,
    flag_labels: bool = True,
) -> Audit:
    """The audit of a view that has been checked.

    Audits of the same rows may share their `conditions`, and one budget by each taking a `level`.
    """
    if texts is None and view.texts is not None:
        texts = view.texts.tolist()
    if view.multilabel:
        return _audit_of_labels(view, texts, seed, level)
    labelled = view.accuracy is not None
    outcomes = Outcomes.errors(view) if labelled else Outcomes.doubts(view)
    units = independent_units(view, outcomes.is_error, texts)
    if conditions is None:
        conditions = readable_conditions(view, texts, units)
    found = find_slices(outcomes, conditions, units, seed, level)
    explained, suspect = np.zeros((2, len(view)), bool)
    for each in found.slices:
        explained |= each.members
    ranking = rank_labels(view, units, explained | (not flag_labels), seed) if labelled else None
    suspect[ranking.flagged_rows if ranking else []] = True
    nothing: Verdict = "too few errors to tell" if outcomes.too_few else "no group beyond chance"
    summary = AuditSummary(
        verdict="confirmed" if found.slices else nothing,
        tested=found.tested,
        errors=outcomes.is_error.sum(),
        unit=IndependentUnit.model_validate(units, from_attributes=True),
        left_out=conditions.left_out,
        slices=list(describe_slices(found.slices, outcomes, suspect)) if labelled else [],
        errors_in={
            f"s{number}": np.flatnonzero(each.members & outcomes.into(each.target)).tolist()
            for number, each in enumerate(found.slices, 1)
        },
        weak_classes=list(weak_classes(outcomes, units, found.slices)) if labelled else [],
        confusion_cells=[confusion_cell(*each, outcomes) for each in found.cells if labelled],
        sink=find_sink(outcomes, units, outcomes.is_error & ~explained) if labelled else None,
        unsure_groups=[] if labelled else list(describe_doubts(found.slices, outcomes)),
        lattice=slice_lattice(found.slices, outcomes) if found.slices[1:] and labelled else None,
        metrics=metrics_of(view, conditions.left_out) if labelled else None,
        suspects=ranking.summary(view) if ranking else None,
    )
    return Audit(summary, view, ranking, found)


def _audit_of_labels(view: View, texts: Sequence[str] | None, seed: int, level: float) -> Audit:
    audits, words = {}, None
    for label, own in zip(view.classes, view.per_label(), strict=True):
        # Which columns restate the answer depends on the label, but the words do not.
        outcomes = Outcomes.doubts(own) if own.accuracy is None else Outcomes.errors(own)
        units = independent_units(own, outcomes.is_error, texts)
        conditions = readable_conditions(own, None, units)
        if words is None:
            words = readable_conditions(own, texts, units)[len(conditions) :]
        conditions += words
        # A rare label that the model has not learned would pass for a wrong one.
        share = level / len(view.classes)
        audits[label] = audit_of(own, texts, seed, share, conditions, flag_labels=False)
    summary = joint_summary(view, [each.summary for each in audits.values()])
    return Audit(summary, view, None, SearchResult([], summary.tested), audits)
