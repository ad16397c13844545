"""The audit of a multi-label view: a two-class audit for each label, under one correction."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, TypeVar, cast

import numpy as np

from conceptviews.auditing.results import (
    MOST_SLICES,
    AuditSummary,
    ClassScore,
    LabelScore,
    Metrics,
    Slice,
    UnsureGroup,
)
from conceptviews_shared.views.view import View

Group = TypeVar("Group", bound=Slice | UnsureGroup)


def joint_summary(view: View, summaries: Sequence[AuditSummary]) -> AuditSummary:
    """Join the labels' audits, each of which was made at its share of the level (Bonferroni).

    The slices with the most errors beyond their label's come first. Past the usual number of
    slices, only each label's first is kept.
    """
    own = dict(zip(view.classes, summaries, strict=True))
    found = [(label, at, s) for label, each in own.items() for at, s in enumerate(each.slices)]
    found.sort(key=lambda each: each[2].expected_error_rate * each[2].objects - each[2].errors)
    kept = [(label, s) for rank, (label, at, s) in enumerate(found) if rank < MOST_SLICES or not at]
    unsure = [(label, group) for label, each in own.items() for group in each.unsure_groups]
    unsure.sort(key=lambda each: each[1].p_value)
    scores = [_score(label, each) for label, each in own.items() if each.metrics]
    verdicts = {each.verdict for each in summaries}
    order = ("confirmed", "no group beyond chance", "too few errors to tell")
    return AuditSummary(
        verdict=next(each for each in order if each in verdicts),
        tested=sum(each.tested for each in summaries),
        errors=sum(each.errors for each in summaries),
        unit=min((each.unit for each in summaries), key=lambda unit: unit.count),
        left_out={name: why for each in summaries for name, why in each.left_out.items()},
        slices=list(_renumbered(kept, len(own))),
        errors_in={f"s{n}": own[label].errors_in[s.id] for n, (label, s) in enumerate(kept, 1)},
        weak_classes=[],
        confusion_cells=[],
        sink=None,
        unsure_groups=list(_renumbered(unsure[:MOST_SLICES], len(own))),
        lattice=None,
        metrics=_metrics(view, scores),
        suspects=None,
        labels=sorted(scores, key=lambda each: (each.f1 is None, each.f1, -each.objects)),
    )


def _renumbered(groups: Sequence[tuple[str, Group]], labels: int) -> Iterator[Group]:
    """Give the groups of all labels their own ids and features, and correct their p-values."""
    named = [each.feature for _, each in groups]
    features = count(min((int(name[1:]) for name in named if name), default=0))
    for number, (label, group) in enumerate(groups, 1):
        changes: dict[str, Any] = {"label": label, "p_value": min(1, group.p_value * labels)}
        if group.feature:
            changes["feature"] = feature = f"f{next(features)}"
            changes["conditions"] = [f"{feature} is high", *group.conditions[1:]]
        yield cast(Group, group.model_copy(update=changes | {"id": f"s{number}"}))


def _score(label: str, summary: AuditSummary) -> LabelScore:
    metrics = summary.metrics
    assert metrics
    assert metrics.confusion
    (_, false_positives), (false_negatives, found) = metrics.confusion
    return LabelScore(
        **dict(metrics.classes[1]) | {"name": label},
        false_positives=false_positives,
        false_negatives=false_negatives,
        f1=2 * found / total if (total := 2 * found + false_positives + false_negatives) else None,
        auc=metrics.auc,
        average_precision=metrics.average_precision,
    )


def _metrics(view: View, scores: Sequence[LabelScore]) -> Metrics | None:
    if view.accuracy is None:
        return None
    found = sum(each.objects - each.false_negatives for each in scores)
    errors = sum(each.false_positives + each.false_negatives for each in scores)
    return Metrics(
        accuracy=view.accuracy,
        classes=[
            ClassScore(**each.model_dump(include={*ClassScore.model_fields})) for each in scores
        ],
        metadata=[],
        confusion=None,
        micro_f1=2 * found / max(1, 2 * found + errors),
        macro_f1=float(np.mean([each.f1 or 0 for each in scores])),
    )
