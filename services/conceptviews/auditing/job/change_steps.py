"""The steps of `diff`."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import to_json, to_jsonable_python

from conceptviews.auditing.diff import tables
from conceptviews.auditing.diff.diff import summarise_changes
from conceptviews.auditing.diff.matching import match_features
from conceptviews.auditing.diff.pairing import pair_up
from conceptviews.auditing.diff.results import ChangeSummary, FeatureMatches, FlipsFromFirst
from conceptviews.auditing.diff.tallies import Tallies
from conceptviews.auditing.job.change_messages import (
    CountFlips,
    FindChanges,
    MatchFeatures,
    ReportChanges,
)
from conceptviews.auditing.page import changes, flips
from conceptviews.auditing.page.pull_request import markdown_summary
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.tables import spreadsheet_csv
from conceptviews_shared.messages.base import Outputs, Part
from conceptviews_shared.messages.views import ObjectList, Thumbnails
from conceptviews_shared.pages.page import opening_findings, page
from conceptviews_shared.pages.presentation import Subject
from conceptviews_shared.records import Notice, Record
from conceptviews_shared.runtime.steps import StepContext

RESULT_FORMAT = 1
_ONLY_FOR_THE_PAGE: Any = {
    "overall": {"examples"},
    "classes": {"__all__": {"examples"}},
    "metadata": {"__all__": {"examples"}},
    "slices": {"__all__": {"examples", "look_alikes", "members"}},
}


def find_changes(step: FindChanges, context: StepContext) -> Part:
    tallies = Tallies(pair_up(context.view(step.old), context.view(step.new)), step.tolerance)
    texts = json.loads(context.store.get_bytes(step.texts)) if step.texts else None
    summary = summarise_changes(tallies, texts, step.seed)
    files = {
        "changes.csv": tables.change_table(tallies, summary.slices),
        "checks.csv": tables.check_table(summary),
        "slices.csv": tables.member_table(summary, tallies.pairing.new),
    }
    return _part(summary, files, changes.rows_of_changes(summary), context)


def find_matches(step: MatchFeatures, context: StepContext) -> Part:
    matches = match_features(pair_up(context.view(step.old), context.view(step.new)), step.seed)
    files = {"features.csv": tables.feature_table(matches)}
    return _part(matches, files, changes.rows_of_features(matches), context)


def count_flips(step: CountFlips, context: StepContext) -> Part:
    first, pairs, files = context.view(step.views[0]), [], {}
    for view in map(context.view, step.views[1:]):
        with suppress(BadInput):  # `analyze` compares views of other objects in other ways.
            tallies = Tallies(pair_up(view, first).backwards())
            pairs.append(tallies.flipped())
            files[f"{view.name}/changes.csv"] = list(tables.change_table(tallies))
    return _part(FlipsFromFirst(pairs=pairs), files, flips.rows_of_pairs(pairs), context)


def _part(
    summary: Record,
    files: Mapping[str, Iterable[Iterable[object]]],
    shown: list[int],
    context: StepContext,
) -> Part:
    return context.part(
        summary,
        {name: spreadsheet_csv(rows) for name, rows in files.items()},
        pictured=context.store.put_message(ObjectList(indices=shown)),
    )


def report_changes(step: ReportChanges, context: StepContext) -> Outputs:
    store, shown = context.store, Thumbnails(images={})
    summary = store.get_message(step.changes, ChangeSummary)
    matches = store.get_message(step.matches, FeatureMatches)
    if step.thumbnails:
        shown = store.get_message(step.thumbnails, Thumbnails)
    subject = Subject(context.view(step.new.view), 0, 1, {}, shown.images, shown.texts)
    of_models = {
        name: [Notice(**each) for each in json.loads(store.get_bytes(model.summary))["notices"]]
        for name, model in ((summary.old, step.old), (summary.new, step.new))
    }
    warnings = [each.message for each in summary.notices]
    warnings += [f"{name}: {each.message}" for name in of_models for each in of_models[name]]
    chapters = [changes.chapter(subject, summary, matches, warnings)]
    findings = opening_findings(chapters)
    result = {
        "format": RESULT_FORMAT,
        "seed": step.seed,
        "findings": [each.fields() for each in findings],
        "models": [{"name": name, "warnings": notices} for name, notices in of_models.items()],
        "changes": to_jsonable_python(summary.flat(), exclude=_ONLY_FOR_THE_PAGE),
        "features": matches.counts(),
        "warnings": summary.notices,
    }
    files = {
        "report.html": page(*changes.headings(summary, subject), chapters),
        "result.json": to_json(result, indent=1) + b"\n",
        "summary.md": markdown_summary(summary, subject, warnings).encode(errors="replace"),
    }
    return Outputs(files={name: store.put_bytes(content) for name, content in files.items()})


CHANGE_STEPS = find_changes, find_matches, count_flips, report_changes
