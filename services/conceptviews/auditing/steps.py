"""The steps and analyses of the audit, and of the explorer that builds on it."""

import io
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from conceptviews.auditing.features.steps import features
from conceptviews.auditing.results import AuditSummary, ObjectContext, Slice, UnsureGroup
from conceptviews_shared.heat import ShownFeature
from conceptviews_shared.messages.base import Part
from conceptviews_shared.messages.views import ObjectList
from conceptviews_shared.records import Seed
from conceptviews_shared.runtime.analyses import Case, analysis
from conceptviews_shared.runtime.artifacts import Stored, Texts
from conceptviews_shared.runtime.plan import together
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.views.view import View

if TYPE_CHECKING:
    from conceptviews.auditing.audit import Audit

PICTURED_ERRORS = 500
# This many errors are shown of a finding that is no slice, and half as many with its card.
PICTURED_OF_A_FINDING = 12


@step("searching for failing groups")
def audit_view(view: View, texts: Texts | None, seed: Seed, context: StepContext) -> Part:
    """The intermediates are the `members` of each slice, and the rows of their `conditions`."""
    from conceptviews.auditing.audit import audit_of
    from conceptviews.auditing.slices.description import condition_extents

    found = audit_of(view, texts, seed)
    groups: list[Slice | UnsureGroup] = [*found.slices, *found.unsure_groups]
    conditions, table = condition_extents(found.search.slices), io.BytesIO()
    np.savez(table, names=list(conditions), bits=[np.packbits(e) for e in conditions.values()])
    members = {each.id: each.members for each in groups}
    intermediates = {"members": members, "conditions": table.getvalue()}
    return context.part(found.summary, _files(found, view), _pictured(found), intermediates)


def _files(found: "Audit", view: View) -> dict[str, bytes]:
    from conceptviews.auditing.labels.suspects import COLUMNS
    from conceptviews.auditing.metrics import confusion_table, score_table
    from conceptviews_shared.files.tables import spreadsheet_csv

    groups = found.slices or found.unsure_groups
    members = ((each.id, view.object_name(row)) for each in groups for row in each.members)
    name = "slices.csv" if found.metrics else "unsure_groups.csv"
    tables: dict[str, Iterable[Iterable[object]]] = {name: chain([("slice", "object")], members)}
    if scores := found.summary.labels:
        tables["scores.csv"] = [[*dict(scores[0])], *(dict(each).values() for each in scores)]
        tables["suspect_labels.csv"] = chain([COLUMNS], found.suspect_labels.to_numpy().tolist())
    elif found.metrics:
        tables["scores.csv"] = score_table(found.metrics)
        tables["confusion_matrix.csv"] = confusion_table(view)
    if found.ranking:
        tables["suspect_labels.csv"] = chain([COLUMNS], found.ranking.table(view))
    return {name: spreadsheet_csv(rows) for name, rows in tables.items()}


def _pictured(found: "Audit") -> ObjectList:
    summary, groups = found.summary, found.slices or found.unsure_groups
    shown = [row for each in groups for _, rows in each.examples for row in rows]
    shown += [each.row for each in summary.suspects.most_suspect] if summary.suspects else []
    for each in filter(None, [summary.sink, *summary.weak_classes, *summary.confusion_cells]):
        shown += each.errors[:PICTURED_OF_A_FINDING]
    if found.per_label:
        return ObjectList(indices=shown)
    # Where the time is short, every group gets heat maps for its first examples.
    first = PICTURED_OF_A_FINDING // 2
    mapped = [
        ShownFeature(
            name=each.feature,
            direction=confirmed.learned.direction.tolist(),
            rows=(each.examples.failing + each.examples.in_target)[some],
        )
        for some in (slice(first), slice(first, None))
        for each, confirmed in zip(groups, found.search.slices, strict=True)
        if confirmed.learned
    ]
    return ObjectList(indices=shown, features=mapped)


@step("listing what rows have in common")
def list_attributes(
    view: View,
    learned: View | None,
    summary: Stored[AuditSummary],
    conditions: Path,
    seed: Seed,
    context: StepContext,
) -> Part:
    from conceptviews.auditing.explorer import object_context

    with np.load(conditions) as stored:
        extents = (np.unpackbits(bits, count=len(view)) > 0 for bits in stored["bits"])
        named = dict(zip(stored["names"].tolist(), extents, strict=True))
    found = object_context(view, learned, named, summary.left_out, seed)
    errors = np.array(found.rows)[(np.asarray(view.labels) != view.predictions)[found.rows]]
    spare = np.random.default_rng(seed).permutation(errors)[:PICTURED_ERRORS].tolist()
    return context.part(found, pictured=ObjectList(indices=[], spare=spare))


@analysis("the audit", AuditSummary, page="audit", multilabel=True)
async def audit(case: Case) -> Part:
    return await audit_view(case.view, case.extracted.texts, case.seed)


@analysis(None, ObjectContext, page="explorer", needs=["labels"])
async def explorer(case: Case) -> Part:
    audited, *learned = await together(
        audit(case), *[] if case.lacks(features) else [features(case)]
    )
    active = learned[0].intermediates["view"] if learned else None
    conditions = audited.intermediates["conditions"]
    return await list_attributes(case.view, active, audited.summary, conditions, case.seed)
