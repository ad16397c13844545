"""The paired tests of overall accuracy, of each class and of each metadata value."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from conceptviews.auditing.diff.pairing import Pairing
from conceptviews.auditing.diff.results import (
    ChangeCounts,
    ChangedObject,
    Check,
    LeftOut,
    Move,
    PairedCounts,
    UntestedValue,
)
from conceptviews.auditing.slices.readable.conditions import (
    Conditions,
    metadata_groups,
    readable_conditions,
)
from conceptviews_shared.files.cells import value_in_words
from conceptviews_shared.stats.arrays import Flags, Indices, codes_of, members_of
from conceptviews_shared.stats.paired import PairedTest
from conceptviews_shared.stats.rates import LEVEL
from conceptviews_shared.views.view import UNLABELLED

_EXAMPLES_IN_ALL, _EXAMPLES_OF_A_CHECK = 12, 6
_MOVES, _NAMED_VALUES = 10, 5


def count_changes(pairing: Pairing) -> ChangeCounts:
    """Count the changed predictions, and choose the examples to show."""
    names = pairing.new.classes

    def examples(flags: Flags) -> list[ChangedObject]:
        return pairing.answers(pairing.surest_first(np.flatnonzero(flags))[:_EXAMPLES_IN_ALL])

    def moves(flags: Flags) -> Counter[tuple[int, int]]:
        old, new = (view.predictions[flags].tolist() for view in (pairing.old, pairing.new))
        return Counter(zip(old, new, strict=True))

    fixed, broken = moves(pairing.fixed), moves(pairing.broken)
    return ChangeCounts(
        old=pairing.old.name,
        new=pairing.new.name,
        objects=len(pairing.new),
        changed=pairing.changed.sum(),
        overall=paired_counts(pairing, pairing.labelled_rows) if pairing.labelled else None,
        unit=pairing.units.sentence,
        moves=[
            Move(old=names[a], new=names[b], objects=n, fixed=fixed[a, b], broken=broken[a, b])
            for (a, b), n in moves(pairing.changed).most_common(_MOVES)
        ],
        examples={
            "broken": examples(pairing.broken),
            "fixed": examples(pairing.fixed),
            "changed": examples(pairing.otherwise_changed),
        },
    )


def paired_test(pairing: Pairing, rows: np.ndarray) -> PairedTest:
    """The test of accuracy on some labelled rows."""
    return PairedTest.of(pairing.losses[rows], pairing.units.ids[rows])


def paired_counts(pairing: Pairing, rows: Indices) -> PairedCounts:
    """Both models' accuracy on some labelled rows, with the interval of the change."""
    test, labels = paired_test(pairing, rows), pairing.labels[rows]
    low, high = test.drop_interval()
    return PairedCounts(
        objects=len(rows),
        fixed=pairing.fixed[rows].sum(),
        broken=pairing.broken[rows].sum(),
        old_accuracy=np.mean(pairing.old.predictions[rows] == labels),
        new_accuracy=np.mean(pairing.new.predictions[rows] == labels),
        interval=(-high, -low),
        p_value=test.p_value,
    )


@dataclass(frozen=True, eq=False)
class Checks:
    """Runs the tests. Without labels there are none."""

    pairing: Pairing
    tolerance: float

    @cached_property
    def conditions(self) -> Conditions:
        """What readable slices are made of."""
        return readable_conditions(self.pairing.new, self.pairing.texts, self.pairing.units)

    @cached_property
    def like_labels(self) -> list[str]:
        """The columns that restate the label, whose tests would repeat those of recall."""
        left_out = self.conditions.left_out if self.pairing.new.columns else {}
        return [name for name, reason in left_out.items() if reason == "it restates the label"]

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        columns = self.pairing.new.columns if self.pairing.labelled else None
        return {name: c for name, c in (columns or {}).items() if name not in self.like_labels}

    @cached_property
    def _values(self) -> list[tuple[str, str, Indices]]:
        """The column, the value and the rows of each metadata test."""
        rows, unit = self.pairing.labelled_rows, self.pairing.units.name
        groups = metadata_groups({n: c[rows] for n, c in self._columns.items() if n != unit})
        return [(name, value, rows[has]) for name, value, has in groups if has.any()]

    @property
    def families(self) -> int:
        """Into how many equal parts the level is cut: overall, classes, slices and any metadata.

        A thousand classes thus make the test of overall accuracy no stricter than two do.
        """
        return 3 + bool(self._values)

    @cached_property
    def _classes(self) -> dict[int, Indices]:
        labels = self.pairing.labels
        return {at: rows for rows in members_of(labels) if (at := labels[rows[0]]) != UNLABELLED}

    def overall(self) -> Check | None:
        rows = self.pairing.labelled_rows
        return self._accuracy(rows, 1, by="overall") if len(rows) else None

    def recall(self) -> list[Check]:
        names, tests = self.pairing.new.classes, 2 * len(self._classes)
        classes = self._classes.items()
        return [self._accuracy(rows, tests, by="class", name=names[at]) for at, rows in classes]

    def precision(self) -> list[Check]:
        """A check for each class that has rows, and that both models predict at times."""
        rows = self.pairing.labelled_rows
        old, new = (view.predictions[rows] for view in (self.pairing.old, self.pairing.new))
        return [
            self._precision(rows[by_old | by_new], each)
            for each in self._classes
            if (by_old := old == each).any() & (by_new := new == each).any()
        ]

    def metadata(self) -> list[Check]:
        return [
            self._accuracy(rows, len(self._values), by="metadata", column=column, name=value)
            for column, value, rows in self._values
        ]

    def left_out(self) -> list[LeftOut]:
        """For each column the values that no check covers, those with the largest loss first."""
        found = []
        for name, column in self._columns.items():
            uncovered = self.pairing.labels != UNLABELLED
            for rows in (rows for other, _, rows in self._values if other == name):
                uncovered[rows] = False
            if uncovered.any():
                found.append(self._left_out(name, column[uncovered], uncovered))
        # A column with another value in every row only names the rows.
        found = [each for each in found if each.values < len(self.pairing.labelled_rows)]
        return sorted(found, key=lambda each: each.worst[0].change * each.worst[0].objects)

    def _left_out(self, name: str, values: np.ndarray, rows: Flags) -> LeftOut:
        pairing = self.pairing
        ranks, firsts, codes = np.unique(codes_of(values), return_index=True, return_inverse=True)
        sizes, lost = np.bincount(codes), np.bincount(codes, pairing.losses[rows])
        right = np.bincount(codes, (pairing.old.predictions == pairing.labels)[rows])
        return LeftOut(
            column=name,
            is_unit=name == pairing.units.name,
            values=len(sizes),
            objects=len(values),
            worst=[
                UntestedValue(
                    name=value_in_words(values[firsts[at]]) if ranks[at] >= 0 else "missing",
                    objects=sizes[at],
                    old_accuracy=right[at] / sizes[at],
                    new_accuracy=(right[at] - lost[at]) / sizes[at],
                )
                for at in np.argsort(-lost, kind="stable")[:_NAMED_VALUES]
            ],
        )

    def _accuracy(self, rows: Indices, tests: int, **names: str) -> Check:
        pairing = self.pairing
        test, counts = paired_test(pairing, rows), paired_counts(pairing, rows)
        right = rows[pairing.old.predictions[rows] == pairing.labels[rows]]
        # However its rows break, a unit is only one piece of evidence.
        most_broken = min(len(right) / test.step, len(np.unique(pairing.units.ids[right])))
        verdict = self._verdict(test, tests, most_broken)
        return Check(**dict(counts), **names, **verdict, examples=self._examples(rows))

    def _precision(self, rows: Indices, target: int) -> Check:
        """The score test of two precisions on the same rows (Leisenring and others, 2000).

        A row that enters or leaves the class moves its precision by how far the row's being right
        lies from the precision of both models together.
        """
        pairing, is_right = self.pairing, self.pairing.labels[rows] == target
        old, new = (view.predictions[rows] == target for view in (pairing.old, pairing.new))
        answers = old.sum() + new.sum()
        pooled = (is_right[old].sum() + is_right[new].sum()) / answers
        test = PairedTest.of((old.astype(int) - new) * (is_right - pooled), pairing.units.ids[rows])
        # The losses add up to the drop in precision times the harmonic mean of the two counts.
        scale = len(rows) * answers / (2 * old.sum() * new.sum())
        low, high = np.clip(scale * np.array(test.drop_interval()), -1, 1)
        most_broken = min(test.size, test.fixed + is_right[old].mean() * test.size / scale)
        return Check(
            by="precision",
            name=pairing.new.classes[target],
            objects=len(rows),
            fixed=np.sum(old & ~new & ~is_right),
            broken=np.sum(new & ~old & ~is_right),
            old_accuracy=is_right[old].mean(),
            new_accuracy=is_right[new].mean(),
            interval=(-high, -low),
            p_value=test.p_value,
            **self._verdict(test, 2 * len(self._classes), most_broken, scale),
            examples=self._examples(rows[new]),
        )

    def _verdict(
        self, test: PairedTest, tests: int, most_broken: float, scale: float = 1
    ) -> dict[str, Any]:
        """The fields of a check that is one of `tests` in its family, by Bonferroni's rule."""
        correction, tolerance = self.families * tests, self.tolerance / scale
        p_value = min(1.0, correction * test.p_of_drop(tolerance))
        least = test.detectable_drop(most_broken, LEVEL / correction, tolerance)
        return {
            "regression_p_value": p_value,
            "regressed": p_value <= LEVEL,
            "detectable_drop": least and least * scale,
        }

    def _examples(self, rows: Indices) -> list[ChangedObject]:
        broken = self.pairing.surest_first(rows[self.pairing.broken[rows]])
        return self.pairing.answers(broken[:_EXAMPLES_OF_A_CHECK])
