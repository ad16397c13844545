"""The steps of naming."""

import json

import numpy as np

from conceptviews.auditing.features.results import FeatureSummary
from conceptviews.auditing.job.naming_messages import (
    ChooseNames,
    DrawShortlist,
    ListFeatures,
    ReadVocabulary,
)
from conceptviews.auditing.naming.evidence import of_images, of_texts
from conceptviews.auditing.naming.knowledge import knowledge_table
from conceptviews.auditing.naming.names import NO_OBJECTS, feature_table, name_all
from conceptviews.auditing.naming.results import (
    COLUMNS,
    WORDS,
    FeatureNames,
    Phrases,
    Shortlist,
)
from conceptviews.auditing.naming.shortlist import IMAGES, TEXTS, shortlist
from conceptviews.auditing.naming.vocabulary import built_in_vocabulary, vocabulary_of_file
from conceptviews.auditing.results import AuditSummary
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.columns import MODEL_LABELLED
from conceptviews_shared.files.tables import spreadsheet_csv
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.runtime.steps import StepContext


def read_vocabulary(step: ReadVocabulary, context: StepContext) -> Phrases:
    if step.file is None:
        return built_in_vocabulary()
    if step.file.folder:
        raise BadInput(f"{step.file.name}: this is a folder, and a vocabulary is a text file")
    return vocabulary_of_file(context.store.path(step.file.artifact), step.file.name)


def draw_shortlist(step: DrawShortlist, context: StepContext) -> Shortlist:
    return shortlist(
        context.view(step.view),
        context.view(step.features),
        context.store.get_message(step.summary, FeatureSummary),
        json.loads(context.store.get_bytes(step.members)),
        step.most or (TEXTS if step.of_texts else IMAGES),
        step.seed,
    )


def choose_names(step: ChooseNames, context: StepContext) -> Part:
    store, view, files = context.store, context.view(step.view), {}
    listed = store.get_message(step.shortlist, Shortlist)
    phrases = store.get_message(step.phrases, Phrases) if step.phrases else None
    if isinstance(step.objects, Artifact):
        texts = json.loads(store.get_bytes(step.objects))
        source, evidence = WORDS, of_texts(listed.rows, texts, phrases)
    else:
        assert phrases
        images, vectors = (
            np.concatenate([np.load(store.path(run)) for run in runs])
            for runs in (step.objects.images, step.objects.phrases)
        )
        source, fits = step.objects.model, of_images(listed.rows, images, phrases, vectors)
        if table := knowledge_table(view, fits, phrases.questions):
            files[MODEL_LABELLED] = spreadsheet_csv(table)
        evidence = fits.about(phrases.names)
    names = name_all(view, context.view(step.features), listed, evidence, source, step.seed)
    return context.part(names, {"names.csv": spreadsheet_csv([COLUMNS, *names.table()]), **files})


def list_features(step: ListFeatures, context: StepContext) -> Part:
    store = context.store
    names = FeatureNames(notices=[NO_OBJECTS] if step.wanted else [])
    if step.names:
        names = store.get_message(step.names.summary, FeatureNames)
    summary = store.get_message(step.summary, FeatureSummary)
    table = feature_table(summary, store.get_message(step.audit, AuditSummary), names)
    files = {"features.csv": store.put_bytes(spreadsheet_csv(table))}
    return Part(
        summary=store.put_message(names), files=files | (step.names.files if step.names else {})
    )


NAMING_STEPS = read_vocabulary, draw_shortlist, choose_names, list_features
