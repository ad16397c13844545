"""What `diff` finds, as the rows of its CSV files. The first row is the header."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import exp

import numpy as np

from conceptviews.auditing.diff.pairing import Pairing
from conceptviews.auditing.diff.results import ChangedSlice, ChangeSummary, FeatureMatches
from conceptviews_shared.views.view import View

Rows = Iterator[Sequence[object]]


def change_table(pairing: Pairing, slices: Sequence[ChangedSlice] = ()) -> Rows:
    """Every object whose prediction changed: the broken ones, the fixed ones, and the others."""
    inside = defaultdict(list)
    for each in slices:
        for row in each.members:
            inside[row].append(each.id)
    names = [*pairing.new.classes, ""]  # UNLABELLED picks the last.
    answers = pairing.labels, pairing.old.predictions, pairing.new.predictions
    kinds = {"broken": pairing.broken, "fixed": pairing.fixed, "changed": pairing.otherwise_changed}
    yield "object", "change", "label", "old", "new", "old_confidence", "new_confidence", "slices"
    for change, flags in kinds.items():
        for row in pairing.surest_first(np.flatnonzero(flags)).tolist():
            classes = (names[each[row]] for each in answers)
            sure = (None if c is None else round(exp(c[row]), 4) for c in pairing.confidences)
            yield pairing.new.object_name(row), change, *classes, *sure, " ".join(inside[row])


def member_table(summary: ChangeSummary, view: View) -> Rows:
    yield "slice", "object", "change"
    for each in summary.slices:
        yield from ((each.id, view.object_name(row), each.change) for row in each.members)


def check_table(summary: ChangeSummary) -> Rows:
    counts = "objects", "fixed", "broken", "old_accuracy", "new_accuracy"
    tests = "p_value", "regression_p_value", "regressed", "detectable_drop"
    yield "by", "column", "value", *counts, "change_low", "change_high", *tests
    for each in summary.checks:
        before, after = ([getattr(each, name) for name in names] for names in (counts, tests))
        yield each.by, each.column, each.name, *before, *each.interval, *after


def feature_table(matches: FeatureMatches) -> Rows:
    figures = "status", "counterpart", "share", "from_own", "from_other"
    yield "model", "feature", *figures
    for each in matches.features:
        yield each.model, each.name, *(getattr(each, name) for name in figures)
