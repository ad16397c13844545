"""The whole audit of one view."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from html import escape
from typing import Any

import numpy as np

from conceptviews.auditing.features.dictionary import dictionary_sizes
from conceptviews.auditing.labels.suspects import COLUMNS, Ranking, rank_labels
from conceptviews.auditing.metrics.metrics import metrics_of
from conceptviews.auditing.results import AuditSummary, Metrics, Verdict
from conceptviews.auditing.slices.describing import describe_doubt, describe_slice
from conceptviews.auditing.slices.lattice import slice_lattice
from conceptviews.auditing.slices.outcomes import Outcomes
from conceptviews.auditing.slices.sink import find_sink
from conceptviews.auditing.slices.slices import Discovery, find_slices
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Tabular
from conceptviews_shared.views.view import View


class Slices(Tabular, list[Any]):
    """A list of groups, the most harmful first."""

    def to_pandas(self) -> Any:
        """A row for each group."""
        import pandas as pd

        rows = [each.model_dump(exclude={"examples"}) for each in self]
        return pd.DataFrame(
            rows, columns=None if rows else ["id", "conditions", "objects", "p_value"]
        )


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """What `audit` finds."""

    summary: AuditSummary
    _view: View
    ranking: Ranking | None
    discovery: Discovery
    outcomes: Outcomes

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
    def unsure_groups(self) -> Slices:
        """Without labels: the confirmed groups of low confidence."""
        return Slices(self.summary.unsure_groups)

    @cached_property
    def suspect_labels(self) -> Any:
        """A DataFrame of the labelled objects, indexed by row, the most suspect first."""
        import pandas as pd

        if not self.ranking:
            return pd.DataFrame(columns=COLUMNS)
        return pd.DataFrame(self.ranking.table(self._view), self.ranking.rows, COLUMNS)

    def __repr__(self) -> str:
        groups = self.slices or self.unsure_groups
        lines = (f"  {g.id}: {' and '.join(g.conditions)} ({g.objects:,} objects)" for g in groups)
        return "\n".join([f"Audit of {self._view.name}: {self.verdict}", *lines])

    def _repr_html_(self) -> str:
        groups = self.slices or self.unsure_groups
        return (
            f"<p>{escape(repr(self).splitlines()[0])}</p>{groups._repr_html_() if groups else ''}"
        )


def audit(view: View, *, texts: Sequence[str] | None = None, seed: int = 0) -> Audit:
    """Find the groups on which a model fails, and the labels that may be wrong.

    A slice has up to three conditions on class, metadata, words and features. One half of the
    objects proposes it, and the other half tests it exactly: the p-value is the chance of as many
    errors in it, were each class's errors dealt out at random. Only slices that pass at 5%, after
    Holm's correction, are given. Without labels, the groups are those of low confidence.

    Args:
        view: objects × features, with a head or logits, and best with labels and metadata.
        texts: The text of each object, if the words in them may be conditions too.
        seed: Chooses the halves.

    >>> labels, site = np.arange(400) % 2, np.repeat(["a", "b", "c", "d"], 100)
    >>> predicted = np.where((site == "d") & (np.arange(400) % 3 == 0), 1 - labels, labels)
    >>> logits, metadata = predicted - 0.5, {"site": site}
    >>> audit(View(np.ones((400, 1)), logits=logits, labels=labels, metadata=metadata))
    Audit of view: confirmed
      s1: site is d (100 objects)
    """
    if texts is not None and len(texts := list(texts)) != len(view):
        raise BadInput(f"texts: there are {len(texts):,} for {len(view):,} objects")
    labelled = view.accuracy is not None
    outcomes = Outcomes.errors(view, texts) if labelled else Outcomes.doubts(view, texts)
    found = find_slices(outcomes, seed, first_feature=sum(dictionary_sizes(view)))
    groups = {f"s{number}": group for number, group in enumerate(found.groups, 1)}
    explained = reduce(np.logical_or, (g.members for g in found.groups), np.zeros(len(view), bool))
    ranking = rank_labels(view, seed, explained) if labelled else None
    suspect = np.isin(np.arange(len(view)), ranking.flagged_rows if ranking else [])
    nothing: Verdict = "too few errors to tell" if found.too_few else "no group beyond chance"
    errors_in = {id: np.flatnonzero(each.members & outcomes.hit) for id, each in groups.items()}
    unexplained = reduce(np.setdiff1d, errors_in.values(), np.flatnonzero(outcomes.hit))
    summary = AuditSummary(
        verdict="confirmed" if groups else nothing,
        tested=found.tested,
        errors=outcomes.hit.sum(),
        slices=[
            describe_slice(*each, found, outcomes, suspect) for each in groups.items() if labelled
        ],
        errors_in={id: rows.tolist() for id, rows in errors_in.items()},
        sink=find_sink(view, unexplained) if labelled else None,
        unsure_groups=[
            describe_doubt(*each, found, outcomes) for each in groups.items() if not labelled
        ],
        lattice=slice_lattice(found, outcomes) if groups and labelled else None,
        metrics=metrics_of(view) if labelled else None,
        suspects=ranking.summary(view) if ranking else None,
    )
    return Audit(summary, view, ranking, found, outcomes)
