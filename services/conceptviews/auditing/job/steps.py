"""The auditing service's steps."""

import io
import json
from collections.abc import Iterable
from itertools import chain

import numpy as np

from conceptviews.auditing.audit import audit
from conceptviews.auditing.job.change_steps import CHANGE_STEPS
from conceptviews.auditing.job.messages import AuditView, ListAttributes
from conceptviews.auditing.job.naming_steps import NAMING_STEPS
from conceptviews.auditing.job.repair_steps import fit_head, report_repair
from conceptviews.auditing.labels.suspects import COLUMNS
from conceptviews.auditing.metrics.metrics import confusion_table, score_table
from conceptviews.auditing.results import Slice, UnsureGroup
from conceptviews.auditing.slices.describing import SHOWN
from conceptviews.auditing.slices.lattice import condition_extents
from conceptviews.auditing.slices.object_context import object_context
from conceptviews_shared.files.tables import spreadsheet_csv
from conceptviews_shared.heat import ShownFeature
from conceptviews_shared.messages.base import Part
from conceptviews_shared.messages.views import ObjectList
from conceptviews_shared.runtime.legacy import step_table
from conceptviews_shared.runtime.steps import StepContext

PICTURED_ERRORS = 500
PICTURED_OF_A_SINK = 12


def audit_view(step: AuditView, context: StepContext) -> Part:
    view, store = context.view(step.view), context.store
    texts = json.loads(store.get_bytes(step.texts)) if step.texts else None
    found = audit(view, texts=texts, seed=step.seed)
    summary = found.summary
    groups: list[Slice | UnsureGroup] = [*summary.slices, *summary.unsure_groups]
    members = ((each.id, view.object_name(row)) for each in groups for row in each.members)
    files: dict[str, Iterable[Iterable[object]]] = {
        "slices.csv" if summary.metrics else "unsure_groups.csv": chain(
            [("slice", "object")], members
        )
    }
    if found.ranking and summary.metrics:
        files |= {
            "scores.csv": score_table(summary.metrics),
            "confusion_matrix.csv": confusion_table(view),
        }
        files["suspect_labels.csv"] = chain([COLUMNS], found.ranking.table(view))
    shown = [row for each in groups for _, rows in each.examples for row in rows]
    shown += [each.row for each in summary.suspects.most_suspect] if summary.suspects else []
    shown += summary.sink.errors[:PICTURED_OF_A_SINK] if summary.sink else []
    conditions = condition_extents(found.discovery, found.outcomes)
    table = io.BytesIO()
    np.savez(table, names=list(conditions), extents=list(conditions.values()))
    # Where the time is short, every group gets maps for its first examples.
    features = [
        ShownFeature(
            name=each.feature,
            direction=found.discovery.features[each.feature].direction.tolist(),
            rows=(each.examples.failing + each.examples.in_target)[some],
        )
        for some in (slice(SHOWN), slice(SHOWN, None))
        for each in groups
        if each.feature
    ]
    return context.part(
        summary,
        {name: spreadsheet_csv(rows) for name, rows in files.items()},
        pictured=store.put_message(ObjectList(indices=shown, features=features)),
        intermediates={
            "members": store.put_bytes(json.dumps({g.id: g.members for g in groups}).encode()),
            "conditions": store.put_bytes(table.getvalue()),
        },
    )


def list_attributes(step: ListAttributes, context: StepContext) -> Part:
    with np.load(context.store.path(step.conditions)) as stored:
        conditions = dict(zip(stored["names"].tolist(), stored["extents"], strict=True))
    found = object_context(
        context.view(step.view), context.view(step.features), conditions, step.seed
    )
    errors = [row for row, wrong in zip(found.rows, found.wrong, strict=True) if wrong]
    spare = np.random.default_rng(step.seed).permutation(errors)[:PICTURED_ERRORS].tolist()
    pictured = context.store.put_message(ObjectList(indices=[], spare=spare))
    return context.part(found, {}, pictured=pictured)


STEPS = step_table(
    *CHANGE_STEPS, *NAMING_STEPS, audit_view, list_attributes, fit_head, report_repair
)
