"""Naming's part in `analyze`."""

from typing import Any

from conceptviews.auditing.job import plan as auditing
from conceptviews.auditing.job.naming_messages import (
    ChooseNames,
    DrawShortlist,
    ListFeatures,
    NamingOptions,
    ReadVocabulary,
)
from conceptviews.auditing.naming.results import FeatureNames
from conceptviews.extraction.steps.embedding import vectors
from conceptviews_shared.files.columns import MODEL_LABELLED
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.messages.sources import Upload, uploaded
from conceptviews_shared.runtime.analyses import Case, analysis
from conceptviews_shared.runtime.legacy import plan
from conceptviews_shared.runtime.plan import together


async def check_vocabulary(job: Any, views: list[Artifact]) -> None:
    if job.naming.vocabulary:
        await plan.run(_reading(job.naming))


@analysis(
    "suggested names",
    FeatureNames,
    page="names",
    options={"naming": NamingOptions},
    check=check_vocabulary,
)
async def names(case: Case) -> Part:
    features, audit, named = await together(
        auditing.features(case), auditing.audit(case), _named(case)
    )
    step = ListFeatures(
        summary=features.summary, audit=audit.summary, names=named, wanted=case.job.naming.wanted
    )
    return await plan.run(step)


async def model_labelled_knowledge(case: Case) -> list[Upload]:
    """One table, if names were asked for, and the image-text model tells some classes apart."""
    named = await _named(case)
    table = named.files.get(MODEL_LABELLED) if named else None
    return [Upload(name=MODEL_LABELLED, artifact=table)] if table else []


async def _named(case: Case) -> Part | None:
    options, texts = case.job.naming, case.extracted.texts
    if not options.wanted or not (texts or case.extracted.has_pictures):
        return None
    features, audit = await together(auditing.features(case), auditing.audit(case))
    shared = {"view": case.view, "features": features.intermediates["view"], "seed": case.job.seed}
    drawing = DrawShortlist(
        **shared,
        summary=features.summary,
        members=audit.intermediates["members"],
        most=options.objects,
        of_texts=texts is not None,
    )
    reading = _reading(options)
    objects: Any = texts
    if not objects:
        listed, phrases = await together(plan.run(drawing), plan.run(reading))
        objects = await vectors(options, case.extracted, listed.rows, phrases.all)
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
