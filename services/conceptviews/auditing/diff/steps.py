"""The `diff` job, and the counts of changed predictions that `analyze` shows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import Field, model_validator
from pydantic_core import to_json, to_jsonable_python

from conceptviews.auditing.diff.results import (
    ChangesFromFirst,
    ChangeSummary,
    DiffOptions,
    FeatureMatches,
)
from conceptviews.extraction.steps.embedding import Embedding, embedded
from conceptviews.extraction.steps.examples import thumbnails
from conceptviews.extraction.steps.views import named_inputs, view_of
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.tables import spreadsheet_csv
from conceptviews_shared.messages.base import Job, Outputs, Part
from conceptviews_shared.messages.sources import DataSource, File, uploaded
from conceptviews_shared.messages.views import (
    ModelInput,
    ObjectList,
    Predictions,
    Tables,
    Thumbnails,
)
from conceptviews_shared.records import Notice, Seed
from conceptviews_shared.runtime.analyses import SECOND_MODEL, Case, analysis
from conceptviews_shared.runtime.artifacts import Stored, Texts
from conceptviews_shared.runtime.plan import about, each, together
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.views.view import View

RESULT_FORMAT = 1
THUMBNAIL_BYTES = 6_000_000
_LISTS_OF_CHECKS = "classes", "precision", "metadata", "untested_drops"
_ONLY_FOR_THE_PAGE: Any = {name: {"__all__": {"examples"}} for name in _LISTS_OF_CHECKS} | {
    "overall": {"examples"},
    "slices": {"__all__": {"examples", "look_alikes", "members"}},
}


class DiffJob(DiffOptions, Embedding, Tables, Job):
    """Tell what a new model fixes and breaks, and whether it is safe to ship.

    Give two models, views or tables of predictions, the old one first. Of a view and a model, the
    view is the old one.
    """

    kind: Literal["diff"] = "diff"
    models: list[ModelInput] = Field(default_factory=list, max_length=2)
    data: DataSource | None = None
    views: list[File] = Field(default_factory=list, max_length=2)
    predictions: list[File] = Field(default_factory=list, max_length=2)
    view_is_new: bool = False
    """Of a view and a model, take the model as the old one."""
    disagreements: bool = False
    """Show only where the models disagree, with no verdict. This needs no labels."""

    @model_validator(mode="after")
    def _has_an_old_and_a_new(self) -> Self:
        if sorted([len(self.models) + len(self.views), len(self.predictions)]) != [0, 2]:
            raise ValueError(
                "give two models or view files, or two tables of predictions, the old one first"
            )
        if self.models and self.data is None:
            raise ValueError("a model needs data to run on")
        return self


@step("finding what changed")
def find_changes(
    old: View,
    new: View,
    texts: Texts | None,
    options: DiffOptions,
    disagreements: bool,
    context: StepContext,
) -> Part:
    from conceptviews.auditing.diff import tables
    from conceptviews.auditing.diff.diff import summarise_changes
    from conceptviews.auditing.diff.page.report import rows_of_changes
    from conceptviews.auditing.diff.pairing import pair_up

    if disagreements:
        old, new = old.replace(labels=None), new.replace(labels=None)
    pairing = pair_up(old, new, texts)
    if not (pairing.labelled or disagreements):
        raise BadInput(
            f"{old.name} and {new.name} have no labels, so neither can be called better. Give "
            "`--labels`, or `--disagreements` to see only where they differ"
        )
    summary = summarise_changes(pairing, options)
    files = {
        "changes.csv": spreadsheet_csv(tables.change_table(pairing, summary.slices)),
        "checks.csv": spreadsheet_csv(tables.check_table(summary)),
        "slices.csv": spreadsheet_csv(tables.member_table(summary, pairing.new)),
    }
    return context.part(summary, files, ObjectList(indices=rows_of_changes(summary)))


@step("matching features")
def find_matches(old: View, new: View, seed: Seed, context: StepContext) -> Part:
    from conceptviews.auditing.diff.matching import match_features
    from conceptviews.auditing.diff.page.report import rows_of_features
    from conceptviews.auditing.diff.pairing import pair_up
    from conceptviews.auditing.diff.tables import feature_table

    matches = match_features(pair_up(old, new), seed)
    files = {"features.csv": spreadsheet_csv(feature_table(matches))}
    return context.part(matches, files, ObjectList(indices=rows_of_features(matches)))


@step("writing the report")
def report_changes(
    new: View,
    summary: Stored[ChangeSummary],
    matches: Stored[FeatureMatches],
    extractions: list[Stored[dict[str, Any]]],
    pictures: Stored[Thumbnails] | None,
    seed: Seed,
    context: StepContext,
) -> Outputs:
    """`extractions` are the summaries of the old and the new view, whose warnings it repeats."""
    from conceptviews.auditing.diff.page import report
    from conceptviews.auditing.diff.page.pull_request import markdown_summary
    from conceptviews_shared.pages.page import opening_findings, page
    from conceptviews_shared.pages.presentation import Subject

    shown = pictures or Thumbnails(images={})
    subject = Subject(new, 0, 1, {}, shown.images, shown.texts)
    models = [
        {"name": name, "warnings": extracted["notices"]}
        for name, extracted in zip((summary.old, summary.new), extractions, strict=True)
    ]
    notices = summary.notices + [
        Notice(code=notice["code"], message=f"{model['name']}: {notice['message']}")
        for model in models
        for notice in model["warnings"]
    ]
    warnings = [notice.message for notice in notices]
    chapters = [report.chapter(subject, summary, matches, warnings)]
    result = {
        "format": RESULT_FORMAT,
        "seed": seed,
        "findings": [finding.fields() for finding in opening_findings(chapters)],
        "models": models,
        "changes": to_jsonable_python(summary.flat(), exclude=_ONLY_FOR_THE_PAGE),
        "features": matches.counts(),
        "warnings": notices,
    }
    files = {
        "report.html": page(*report.headings(summary, subject), chapters),
        "result.json": to_json(result, indent=1) + b"\n",
        "summary.md": markdown_summary(summary, subject, warnings).encode(errors="replace"),
    }
    return context.outputs(files)


async def diff_job(job: DiffJob) -> Outputs:
    tables = [
        Predictions(table=uploaded(table), needs_labels=not job.disagreements)
        for table in job.predictions
    ]
    inputs = await named_inputs([*tables, *map(uploaded, job.views), *job.models], True)
    old, new = await each(
        about(name, view_of(source, name, job.data, job, bool(job.models)))
        for name, source in inputs.items()
    )
    if job.view_is_new and job.views and job.models:
        old, new = new, old
    # Both are of the same inputs, so the features of one are enough.
    new = await embedded(new, job)
    options = DiffOptions(tolerance=job.tolerance, seed=job.seed)
    changed, matches = await together(
        find_changes(old.view, new.view, new.texts, options, job.disagreements),
        find_matches(old.view, new.view, job.seed),
    )
    pictured = [part.pictured for part in (changed, matches) if part.pictured]
    report = await report_changes(
        new.view,
        changed.summary,
        matches.summary,
        [old.summary, new.summary],
        await thumbnails(new, pictured, THUMBNAIL_BYTES),
        job.seed,
    )
    return Outputs(files=report.files | changed.files | matches.files)


@step("counting changed predictions")
def compare_with_first(views: list[View], context: StepContext) -> Part:
    """Its files are `NAME/changes.csv` for each later view."""
    from conceptviews.auditing.diff.checks import count_changes
    from conceptviews.auditing.diff.page.report import rows_of_pairs
    from conceptviews.auditing.diff.pairing import pair_up
    from conceptviews.auditing.diff.tables import change_table

    pairs, files = [], {}
    for view in views[1:]:
        with suppress(BadInput):  # `analyze` compares views of other rows in other ways.
            # Paired in this way round, the rows keep the first view's order.
            turned = pair_up(view, views[0])
            pairing = replace(turned, old=turned.new, new=turned.old)
            pairs.append(count_changes(pairing))
            files[f"{view.name}/changes.csv"] = spreadsheet_csv(change_table(pairing))
    pictured = ObjectList(indices=rows_of_pairs(pairs))
    return context.part(ChangesFromFirst(pairs=pairs), files, pictured)


@analysis(None, ChangesFromFirst, page="report", needs=[SECOND_MODEL])
async def changes(cases: Sequence[Case]) -> Part:
    return await compare_with_first([case.view for case in cases])
