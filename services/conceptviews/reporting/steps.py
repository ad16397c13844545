"""The plan of `analyze` and `audit`: a view of each model, its analyses, and the report."""

from collections.abc import Awaitable, Callable, Sequence
from math import ceil
from pkgutil import resolve_name
from typing import Any, Self

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from conceptviews.extraction.steps.embedding import Embedding, embedded
from conceptviews.extraction.steps.examples import heat_maps, thumbnails
from conceptviews.extraction.steps.views import named_inputs, view_of
from conceptviews.extraction.triggers.results import DEFAULT_PASSES, Passes
from conceptviews_shared.heat import MAPPED_OBJECTS, HeatMaps, MappedObjects
from conceptviews_shared.messages.base import Artifact, Job, Outputs, Part
from conceptviews_shared.messages.sources import AnyData, File, uploaded
from conceptviews_shared.messages.views import (
    CallersView,
    ModelInput,
    Predictions,
    Tables,
    Thumbnails,
    ViewSource,
)
from conceptviews_shared.records import Record, Seed
from conceptviews_shared.runtime.analyses import ONE_LABEL, SECOND_MODEL, Analysis, Case
from conceptviews_shared.runtime.artifacts import Stored
from conceptviews_shared.runtime.plan import about, each, once, together
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.views.view import View

MAX_MODELS = 100
THUMBNAIL_BYTES = 9_000_000


class ReportJob(Embedding, Tables, Job):
    """The inputs of a job that reports on models, view files or tables of predictions."""

    models: list[ModelInput] = Field(default_factory=list, max_length=MAX_MODELS)
    data: AnyData | None = None
    views: list[File] = Field(default_factory=list, max_length=MAX_MODELS)
    predictions: list[File] = Field(default_factory=list, max_length=MAX_MODELS)
    """Tables with a row for each input: its label, and the model's answer or score."""
    heat_maps: MappedObjects = MAPPED_OBJECTS
    """How many of the images or texts shown may get heat maps. The models share them."""
    triggers: Passes = DEFAULT_PASSES
    """How many forward passes the search for triggers may take, for each model."""
    seed: Seed = 0
    extracted: SkipJsonSchema[list[CallersView]] = Field(default=[], max_length=MAX_MODELS)
    """From a client that runs the models itself."""
    only_examples: SkipJsonSchema[bool] = False
    """For such a client: give only `MODEL/N.json`, the `ObjectList`s of what the report shows."""

    def sources(self) -> list[ViewSource]:
        tables = [Predictions(table=uploaded(each)) for each in self.predictions]
        return [*self.extracted, *self.models, *map(uploaded, self.views), *tables]

    @property
    def heat_maps_of_each(self) -> int:
        models = len(self.extracted) + len(self.models) + len(self.views) + len(self.predictions)
        return ceil(self.heat_maps / models)

    @model_validator(mode="after")
    def _has_something_to_analyse(self) -> Self:
        if not (self.models or self.views or self.predictions or self.extracted):
            raise ValueError("give a model and its data, a view file, or a table of predictions")
        if self.models and self.data is None:
            raise ValueError("a model needs data to run on")
        if (self.columns.prediction or self.columns.score) and not self.predictions:
            raise ValueError("columns of predictions and scores are for a table of predictions")
        return self


class Analysed(Record):
    """What the analyses gave for one model, or for all models together."""

    parts: dict[str, Part]
    """Of each analysis that ran, by its name."""
    lacking: dict[str, str]
    """What each of the others needs."""

    def files(self, prefix: str = "") -> dict[str, Artifact]:
        return {prefix + name: f for part in self.parts.values() for name, f in part.files.items()}

    def pictured(self) -> list[Artifact]:
        return [part.pictured for part in self.parts.values() if part.pictured]


async def report_on(job: ReportJob) -> Outputs:
    """Run the analyses of this kind of job, as far as each input allows them."""
    analyses = _analyses(job.kind)
    own = [one for one in analyses if SECOND_MODEL not in one.needs]
    joint = [one for one in analyses if SECOND_MODEL in one.needs]

    async def check(views: list[Artifact]) -> None:
        await each(one.check(job, views) for one in analyses if one.check)

    # An unreadable table should not wait for an hour of extraction to be found.
    await check([])
    inputs = await named_inputs(job.sources())

    @once
    async def case_of(name: str) -> Case:
        view = view_of(inputs[name], name, job.data, job, bool(job.models or job.extracted))
        return Case(job, name, await about(name, embedded(await about(name, view), job)))

    @once
    async def across() -> Analysed:
        cases = await each(map(case_of, inputs))
        await check([case.view for case in cases])
        need = ONE_LABEL if any(case.lacks(ONE_LABEL) for case in cases) else None
        need = need if cases[1:] else SECOND_MODEL
        lacking = dict.fromkeys((one.name for one in joint), need) if need else {}
        return await _run(joint, lambda one: one.plan(cases), lacking)

    @once
    async def analysed(name: str) -> Analysed:
        case = await case_of(name)
        lacking = {one.name: need for one in own if (need := case.lacks(one))}
        return await about(name, _run(own, case.if_wanted, lacking))

    async def examples(name: str) -> list[Artifact]:
        """The sections on all models show the first one's rows."""
        own = (await analysed(name)).pictured()
        return own + (await across()).pictured() if name == next(iter(inputs)) else own

    async def illustrate(name: str) -> tuple[Artifact | None, Artifact | None]:
        """A model's thumbnails and heat maps."""
        extracted, wanted = (await case_of(name)).extracted, await examples(name)
        pictures = await about(name, thumbnails(extracted, wanted, THUMBNAIL_BYTES // len(inputs)))
        if isinstance(source := inputs[name], CallersView):
            return pictures, source.heat_maps
        return pictures, await about(name, heat_maps(extracted, wanted, job.heat_maps_of_each))

    if job.only_examples:
        lists = enumerate(await each(map(examples, inputs)))
        files = {f"{model}/{at:02}.json": one for model, own in lists for at, one in enumerate(own)}
        return Outputs(files=files)
    # Each model's own steps do not wait for those that need every view.
    of_all, pictures = await together(across(), each(map(illustrate, inputs)))
    models, views = await each(map(analysed, inputs)), [(await case_of(n)).view for n in inputs]
    report = await write_report(
        views, models, *zip(*pictures, strict=True), of_all, job.kind, job.seed
    )
    files = report.files | of_all.files()
    for name, model in zip(inputs, models, strict=True):
        files |= model.files(f"{name}/")
    return Outputs(files=files)


def _analyses(kind: str) -> Sequence[Analysis]:
    """They are imported only now, so that an audit loads none of the others."""
    module = "audit" if kind == "audit" else "analyses"
    return resolve_name(f"conceptviews.reporting.{module}:ANALYSES")


async def _run(
    analyses: Sequence[Analysis],
    run: Callable[[Analysis], Awaitable[Part | None]],
    lacking: dict[str, str],
) -> Analysed:
    allowed = [one for one in analyses if one.name not in lacking]
    parts = zip(allowed, await each(map(run, allowed)), strict=True)
    return Analysed(parts={one.name: part for one, part in parts if part}, lacking=lacking)


@step("writing the report")
def write_report(
    views: list[View],
    models: list[Analysed],
    pictures: list[Stored[Thumbnails] | None],
    maps: list[Stored[HeatMaps] | None],
    joint: Analysed,
    kind: str,
    seed: Seed,
    context: StepContext,
) -> Outputs:
    from conceptviews.reporting.page.frame import Presented, report_files
    from conceptviews_shared.pages.presentation import Presentation, Subject

    def results(analysed: Analysed) -> dict[str, Any]:
        return {
            one.name: context.store.get_message(analysed.parts[one.name].summary, one.result)
            for one in _analyses(kind)
            if one.name in analysed.parts
        }

    def presented(shown: object, results: Any, lacking: dict[str, str]) -> Presented:
        """`shown` is what the pages are about: a subject, or the list of all subjects."""
        parts, left_out = [], []
        for one in _analyses(kind):
            if one.page and one.name in results:
                parts.append(one.present(shown, results[one.name]))
            elif one.page and one.title and one.name in lacking:
                parts.append(Presentation([], one.absent))
                left_out.append(f"for lack of {lacking[one.name]}: {one.title}")
        return Presented(parts, left_out)

    subjects, of_each = [], []
    for at, (view, model, heat) in enumerate(zip(views, models, maps, strict=True)):
        shown = pictures[at] or Thumbnails(images={})
        subject = Subject(view, at, len(models), results(model), shown.images, shown.texts, heat)
        subjects.append(subject)
        of_each.append(presented(subject, subject.results, model.lacking))
    of_all = presented(subjects, results(joint), joint.lacking)
    return context.outputs(report_files(subjects, of_each, of_all, kind, seed))
