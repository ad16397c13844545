"""The options, steps and analysis that suggest names."""

from typing import Any

import numpy as np
from pydantic import Field

from conceptviews.auditing.features.results import FeatureSummary
from conceptviews.auditing.features.steps import features, learn
from conceptviews.auditing.naming.results import COLUMNS, WORDS, FeatureNames, Phrases, Shortlist
from conceptviews.auditing.results import AuditSummary
from conceptviews.auditing.steps import audit
from conceptviews.extraction.steps.embedding import ImageTextInput, vectors
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.columns import MODEL_LABELLED
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.messages.sources import File, Upload, uploaded
from conceptviews_shared.messages.views import Extracted
from conceptviews_shared.records import Notice, Seed
from conceptviews_shared.runtime.analyses import Case, analysis
from conceptviews_shared.runtime.artifacts import Stored, Texts
from conceptviews_shared.runtime.plan import read, together
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.views.view import View

IMAGES, TEXTS = 1000, 6000
NOTHING_TO_NAME_FROM = Notice(
    code="nothing_to_name_from",
    message="Nothing was named, since that needs the images or texts. Give them with --data.",
)


class NamingOptions(ImageTextInput):
    name_features: bool = False
    """For images, this downloads SigLIP (0.8 GB), unless `model` is another."""
    vocabulary: File | None = None
    """A text file with a phrase on each line, in place of the built-in ones."""
    objects: int | None = Field(default=None, ge=20, le=20_000)
    """The most that are looked at. Unless given, 1,000 images or 6,000 texts."""

    @property
    def wanted(self) -> bool:
        return bool(self.name_features or self.vocabulary or self.model)


@step("reading the vocabulary")
def read_vocabulary(file: Upload | None, context: StepContext) -> Phrases:
    from conceptviews.auditing.naming.vocabulary import built_in_vocabulary, vocabulary_of_file

    if file is None:
        return built_in_vocabulary()
    if file.folder:
        raise BadInput(f"{file.name}: this is a folder, and a vocabulary is a text file")
    return vocabulary_of_file(context.store.path(file.artifact), file.name)


@step("choosing examples to name from")
def draw_shortlist(
    view: View,
    learned: View,
    summary: Stored[FeatureSummary],
    members: Stored[dict[str, list[int]]],
    most: int,
    seed: Seed,
) -> Shortlist:
    from conceptviews.auditing.naming.shortlist import shortlist

    return shortlist(view, learned, summary, members, most, seed)


@step("choosing names")
def name_from_texts(
    view: View,
    learned: View,
    listed: Stored[Shortlist],
    phrases: Stored[Phrases] | None,
    texts: Texts,
    seed: Seed,
    context: StepContext,
) -> Part:
    from conceptviews.auditing.naming.names import name_all
    from conceptviews.auditing.naming.scoring import Evidence

    evidence = Evidence.of_texts(listed.rows, texts, phrases)
    return _part(name_all(view, learned, listed, evidence, WORDS, seed), [], context)


@step("choosing names")
def name_from_images(
    view: View,
    learned: View,
    listed: Stored[Shortlist],
    phrases: Stored[Phrases],
    model: str,
    image_vectors: list[np.ndarray],
    phrase_vectors: list[np.ndarray],
    seed: Seed,
    context: StepContext,
) -> Part:
    from conceptviews.auditing.naming.names import knowledge_table, name_all
    from conceptviews.auditing.naming.scoring import Evidence

    images, texts = np.concatenate(image_vectors), np.concatenate(phrase_vectors)
    evidence = Evidence.of_images(listed.rows, images, phrases, texts)
    found = name_all(view, learned, listed, evidence.about(phrases.names), model, seed)
    return _part(found, knowledge_table(view, evidence, phrases.questions), context)


def _part(found: FeatureNames, knowledge: list[list[str]], context: StepContext) -> Part:
    from conceptviews_shared.files.tables import spreadsheet_csv

    files = {"names.csv": spreadsheet_csv([COLUMNS, *found.table()])}
    if knowledge:
        files[MODEL_LABELLED] = spreadsheet_csv(knowledge)
    return context.part(found, files, intermediates={"knowledge": knowledge})


@step("listing the features")
def list_features(
    summary: Stored[FeatureSummary],
    audited: Stored[AuditSummary],
    found: Stored[FeatureNames] | None,
    wanted: bool,
    context: StepContext,
) -> Part:
    """Gives `features.csv`, and the names, which may be empty."""
    from conceptviews.auditing.naming.names import feature_table
    from conceptviews_shared.files.tables import spreadsheet_csv

    found = found or FeatureNames(notices=[NOTHING_TO_NAME_FROM] if wanted else [])
    table = spreadsheet_csv(feature_table(summary, audited, found))
    return context.part(found, {"features.csv": table})


async def name_view(
    extracted: Extracted, members: Artifact, options: NamingOptions, seed: int
) -> Part:
    """Names for a view that has texts or pictures. `members` has the rows of each group to name.

    The intermediate `knowledge` is a table of the classes, which is empty for texts.
    """
    learned, texts = await learn(extracted.view, seed), extracted.texts
    views = extracted.view, learned.intermediates["view"]
    most = options.objects or (TEXTS if texts else IMAGES)
    listed, phrases = await together(
        draw_shortlist.stored(*views, learned.summary, members, most, seed), _vocabulary(options)
    )
    if texts:
        own_phrases = phrases if options.vocabulary else None
        return await name_from_texts(*views, listed, own_phrases, texts, seed)
    rows, all_phrases = read(listed, Shortlist).rows, read(phrases, Phrases).all
    embedded = await vectors(options, extracted, rows, all_phrases)
    return await name_from_images(
        *views, listed, phrases, embedded.model, embedded.images, embedded.phrases, seed
    )


async def _vocabulary(options: NamingOptions) -> Artifact:
    return await read_vocabulary.stored(options.vocabulary and uploaded(options.vocabulary))


async def _check_vocabulary(job: Any, views: list[Artifact]) -> None:
    if job.naming.vocabulary:
        await _vocabulary(job.naming)


async def _named(case: Case) -> Part | None:
    if not (case.job.naming.wanted and case.extracted.can_be_shown):
        return None
    members = (await audit(case)).intermediates["members"]
    return await name_view(case.extracted, members, case.job.naming, case.seed)


@analysis(
    "suggested names",
    FeatureNames,
    page=":present",
    needs=[features],
    absent={"names": None},
    options={"naming": NamingOptions},
    check=_check_vocabulary,
)
async def names(case: Case) -> Part:
    learned, audited, named = await together(features(case), audit(case), _named(case))
    found, wanted = named and named.summary, case.job.naming.wanted
    listed = await list_features(learned.summary, audited.summary, found, wanted)
    return Part(summary=listed.summary, files=listed.files | (named.files if named else {}))


async def model_labelled_knowledge(case: Case) -> list[Upload]:
    """One table, if names were asked for, and the image-text model tells some classes apart."""
    named = await _named(case)
    table = named.files.get(MODEL_LABELLED) if named else None
    return [Upload(name=MODEL_LABELLED, artifact=table)] if table else []
