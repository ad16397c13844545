"""The fixed and broken objects in all, by class and by metadata value, and the tests of those."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from conceptviews.auditing.diff.paired import drop_interval, least_drop, mcnemar, p_of_drop
from conceptviews.auditing.diff.pairing import Pairing
from conceptviews.auditing.diff.results import ChangedObject, Check, Flipped, Move, PairedCounts
from conceptviews.auditing.slices.conditions import metadata_groups
from conceptviews.auditing.slices.confirmation import LEVEL
from conceptviews.auditing.slices.describing import SHOWN
from conceptviews.auditing.slices.outcomes import Flags, Floats, Indices, members_of
from conceptviews_shared.views.view import UNLABELLED, View

_SHOWN_IN_ALL, _MOVES = 12, 10


def confidence_of(view: View) -> Floats:
    """The log-probability of each prediction."""
    blocks = (log_softmax(view.logits_of(block).astype(float), axis=1) for block in view.blocks())
    return np.concatenate([each.max(axis=1) for each in blocks])


@dataclass(frozen=True, eq=False)
class Tallies:
    pairing: Pairing
    tolerance: float = 0

    @cached_property
    def confidences(self) -> tuple[Floats, Floats]:
        return confidence_of(self.pairing.old), confidence_of(self.pairing.new)

    @cached_property
    def _labelled(self) -> Indices:
        return np.flatnonzero(self.pairing.labels != UNLABELLED)

    @cached_property
    def _values(self) -> list[tuple[str, str, Indices]]:
        columns = self.pairing.new.columns or {}
        labelled = {name: column[self._labelled] for name, column in columns.items()}
        groups = metadata_groups(labelled)
        return [(name, value, self._labelled[has]) for name, value, has in groups if has.any()]

    @property
    def families(self) -> int:
        """Overall accuracy, classes, slices and any metadata each get an equal part of the level.

        A thousand classes thus make the test of overall accuracy no stricter than two do.
        """
        return 3 + bool(self._values)

    def starkest(self, rows: Indices) -> Indices:
        """First those that both models are sure of, which are no close calls."""
        old, new = self.confidences
        return rows[np.argsort(-np.minimum(old[rows], new[rows]), kind="stable")]

    def tally(self, rows: Indices) -> PairedCounts:
        pairing, size = self.pairing, len(rows)
        fixed, broken = int(pairing.fixed[rows].sum()), int(pairing.broken[rows].sum())
        right = np.count_nonzero(pairing.old.predictions[rows] == pairing.labels[rows])
        low, high = drop_interval(fixed, broken, size)
        return PairedCounts(
            objects=size,
            fixed=fixed,
            broken=broken,
            old_accuracy=right / size,
            new_accuracy=(right + fixed - broken) / size,
            interval=(-high, -low),
            p_value=mcnemar(fixed, broken),
        )

    def flipped(self) -> Flipped:
        pairing, names = self.pairing, self.pairing.new.classes

        def shown(flags: Flags) -> list[ChangedObject]:
            return pairing.answers(self.starkest(np.flatnonzero(flags))[:_SHOWN_IN_ALL])

        def moves(flags: Flags) -> Counter[tuple[int, int]]:
            old, new = (view.predictions[flags].tolist() for view in (pairing.old, pairing.new))
            return Counter(zip(old, new, strict=True))

        fixed, broken = moves(pairing.fixed), moves(pairing.broken)
        return Flipped(
            old=pairing.old.name,
            new=pairing.new.name,
            objects=len(pairing.new),
            changed=pairing.changed.sum(),
            overall=self.tally(self._labelled) if pairing.labelled else None,
            moves=[
                Move(old=names[a], new=names[b], objects=n, fixed=fixed[a, b], broken=broken[a, b])
                for (a, b), n in moves(pairing.changed).most_common(_MOVES)
            ],
            examples={
                "broken": shown(pairing.broken),
                "fixed": shown(pairing.fixed),
                "changed": shown(pairing.otherwise_changed),
            },
        )

    def overall(self) -> Check | None:
        return self._check(self._labelled, 1) if self.pairing.labelled else None

    def by_class(self) -> list[Check]:
        labels, names = self.pairing.labels, self.pairing.new.classes
        classes = [rows for rows in members_of(labels) if labels[rows[0]] != UNLABELLED]
        return [self._check(rows, len(classes), name=names[labels[rows[0]]]) for rows in classes]

    def by_metadata(self) -> list[Check]:
        return [
            self._check(rows, len(self._values), column=column, name=value)
            for column, value, rows in self._values
        ]

    def _check(self, rows: Indices, among: int, **names: str) -> Check:
        """One of `among` tests in its family, with Bonferroni's correction."""

        def corrected(*counts: int) -> float:
            return min(1.0, self.families * among * p_of_drop(*counts, self.tolerance))

        tally = self.tally(rows)
        p_value = corrected(tally.fixed, tally.broken, tally.objects)
        right = round(tally.old_accuracy * tally.objects)
        return Check(
            **dict(tally),
            **names,
            regression_p_value=p_value,
            regressed=p_value <= LEVEL,
            detectable_drop=least_drop(
                tally.fixed, right, tally.objects, lambda *counts: corrected(*counts) <= LEVEL
            ),
            examples=self.pairing.answers(self.starkest(rows[self.pairing.broken[rows]])[:SHOWN]),
        )
