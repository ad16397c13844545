"""Naming's part in `analyze`."""

from typing import Any

from conceptviews.auditing.job.naming_messages import (
    ChooseNames,
    DrawShortlist,
    ListFeatures,
    NamingOptions,
    ReadVocabulary,
)
from conceptviews_shared.files.columns import MODEL_LABELLED
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.messages.sources import Upload, uploaded
from conceptviews_shared.runtime.analyses import Case
from conceptviews_shared.runtime.plan import Plan, together


async def check_vocabulary(plan: Plan, job: Any, views: list[Artifact]) -> None:
    if job.naming.vocabulary:
        await plan.run(_reading(job.naming))


async def names(case: Case) -> Part:
    features, audit, named = await together(
        case.result("features"), case.result("audit"), _named(case)
    )
    step = ListFeatures(
        summary=features.summary, audit=audit.summary, names=named, wanted=case.job.naming.wanted
    )
    return await case.plan.run(step)


async def model_labelled_knowledge(plan: Plan, case: Case) -> list[Upload]:
    """One table, if names were asked for, and the image-text model tells some classes apart."""
    named = await _named(case)
    table = named.files.get(MODEL_LABELLED) if named else None
    return [Upload(name=MODEL_LABELLED, artifact=table)] if table else []


async def _named(case: Case) -> Part | None:
    plan, options, texts = case.plan, case.job.naming, case.extracted.texts
    if not options.wanted or not (texts or await plan.ask("has pictures", case.extracted)):
        return None
    features, audit = await together(case.result("features"), case.result("audit"))
    shared = {"view": case.view, "features": features.handed_on["view"], "seed": case.job.seed}
    drawing = DrawShortlist(
        **shared,
        summary=features.summary,
        members=audit.handed_on["members"],
        most=options.objects,
        of_texts=texts is not None,
    )
    reading, objects = _reading(options), texts
    if not objects:
        listed, phrases = await together(plan.run(drawing), plan.run(reading))
        objects = await plan.ask("vectors", options, case.extracted, listed.rows, phrases.all)
    return await plan.run(
        ChooseNames(
            **shared,
            shortlist=await plan.stored(drawing),
            phrases=await plan.stored(reading) if options.vocabulary or not texts else None,
            objects=objects,
        )
    )


def _reading(options: NamingOptions) -> ReadVocabulary:
    return ReadVocabulary(file=uploaded(options.vocabulary) if options.vocabulary else None)
