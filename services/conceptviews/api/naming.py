"""`name_features`: suggested names for what a view holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from conceptviews.auditing.audit import audit
from conceptviews.auditing.features.features import learn_features, summarise_features
from conceptviews.auditing.job.naming_messages import NamingOptions
from conceptviews.auditing.naming.evidence import of_images, of_texts
from conceptviews.auditing.naming.knowledge import knowledge_table
from conceptviews.auditing.naming.names import name_all
from conceptviews.auditing.naming.results import COLUMNS, WORDS, FeatureNames, Phrases
from conceptviews.auditing.naming.shortlist import IMAGES, TEXTS, shortlist
from conceptviews.auditing.naming.vocabulary import built_in_vocabulary, vocabulary_of_file
from conceptviews.client.in_memory import (
    TemporaryFiles,
    existing,
    is_batches,
    is_path,
    temporary_files,
)
from conceptviews.client.running import run_in_this_process
from conceptviews.client.staging import stage
from conceptviews.extraction.results import ExtractionSummary
from conceptviews.extraction.steps.embedding import vectors
from conceptviews.extraction.steps.views import view_of
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.messages.views import Tables
from conceptviews_shared.records import Tabular, validated, warned
from conceptviews_shared.runtime.artifacts import keep, load
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.views.view import View

_OF_MATCHING = ("unmatched_objects", "matched_by_order")


@dataclass(frozen=True, eq=False, repr=False)
class Naming(Tabular):
    """What `name_features` gives."""

    names: FeatureNames
    """Its `slices`, `features`, `neurons` and `classes` each hold a list of suggestions by id."""
    knowledge: pd.DataFrame | None
    """For images: a model-labelled table of the classes, which `find_rules` takes."""

    def to_pandas(self) -> pd.DataFrame:
        """A row for each suggestion, in the columns of `names.csv`."""
        return pd.DataFrame(self.names.table(), columns=COLUMNS)


def name_features(
    view: View,
    data: Any,
    *,
    groups: Mapping[str, Any] | None = None,
    vocabulary: Any = None,
    model: Any = None,
    objects: int | None = None,
    columns: Mapping[str, str | int] | None = None,
    device: str | None = None,
    precision: str | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Naming:
    """Suggest names for the slices of `audit`, the features of `learn_features`, and the neurons.

    Half of the objects choose up to three phrases for each. A name's score is its correlation with
    what it names on the other half, and a weak one is left out. Images are compared with phrases
    by SigLIP, which this downloads (0.8 GB). Texts are named by their own words.

    Args:
        view: The model's view of the `data`.
        data: Images or texts: a path, a DataFrame, an array or a list of texts.
        groups: Groups to name in place of the audit's slices, each as rows or as a mask.
        vocabulary: Phrases in place of the built-in ones, as a list or a file with one a line.
        model: Another SigLIP or CLIP model, as `hf:OWNER/NAME` or a folder.
        objects: The most that are looked at. Unless given, 1,000 images or 6,000 texts.
        columns: The `text` and `object` columns, if `data` is a table.
        device, precision: Where and how the image-text model runs.
        seed: As for `audit` and `learn_features`, whose ids it then shares.
        progress: Whether to announce the download, and show bars.

    >>> texts = ["a fine film", "fine acting", "a dull film", "dull acting"] * 20
    >>> view = View([["dull" in text] for text in texts], [[1]], [-0.5])
    >>> name_features(view, texts).names.neurons["n0"][0].name
    'dull'
    """
    if data is None or is_batches(data):
        raise BadInput("data: give the images or texts as a path, a table, an array or a list")
    options = validated(
        NamingOptions, model=model, objects=objects, device=device, precision=precision
    )
    with temporary_files() as temporary:
        phrases = None if vocabulary is None else _phrases(vocabulary, temporary)
        tables, store = validated(Tables, columns=columns or {}), FolderStore(Settings().home)
        opened = temporary.opened(data, tables.columns_of_data())
        file = Upload(name=view.name, artifact=keep(view, store))
        extracted = run_in_this_process(
            partial(view_of, file, view.name, opened, tables), store, progress
        )
        texts = load(extracted.texts, list[str], store) if extracted.texts else None
        if not extracted.can_be_shown:
            raise BadInput("data: its rows are no pictures and no texts")
        notices = [
            n
            for n in load(extracted.summary, ExtractionSummary, store).notices
            if n.code in _OF_MATCHING
        ]

        features, slices = learn_features(view, seed=seed), _groups(view, groups, texts, seed)
        summary, most = summarise_features(view, features), TEXTS if texts else IMAGES
        listed = shortlist(view, features, summary, slices, options.objects or most, seed)
        if texts:
            source, evidence, table = WORDS, of_texts(listed.rows, texts, phrases), []
        else:
            phrases = phrases or built_in_vocabulary()
            embedding = partial(vectors, stage(options), extracted, listed.rows, phrases.all)
            embedded = run_in_this_process(embedding, store, progress)
            source, images, of_phrases = (
                embedded.model,
                *(
                    np.concatenate([load(run, np.ndarray, store) for run in runs])
                    for runs in (embedded.images, embedded.phrases)
                ),
            )
            fits = of_images(listed.rows, images, phrases, of_phrases)
            table = knowledge_table(view, fits, phrases.questions)
            evidence = fits.about(phrases.names)
    knowledge = pd.DataFrame(table[1:], columns=table[0]).set_index("class") if table else None
    names = name_all(view, features, listed, evidence, source, seed)
    return warned(Naming(names, knowledge), notices if is_path(data) else [])


def _phrases(vocabulary: Any, temporary: TemporaryFiles) -> Phrases:
    name = str(vocabulary) if is_path(vocabulary) else "vocabulary"
    return vocabulary_of_file(existing(temporary.lines(vocabulary)), name)


def _groups(
    view: View, groups: Mapping[str, Any] | None, texts: list[str] | None, seed: int
) -> dict[str, Sequence[int]]:
    if groups is None:
        found = audit(view, texts=texts, seed=seed)
        return {each.id: each.members for each in found.slices or found.unsure_groups}
    try:
        rows = np.arange(len(view))
        return {str(id): rows[np.asarray(g)].tolist() if len(g) else [] for id, g in groups.items()}
    except (IndexError, TypeError) as error:
        raise BadInput(f"groups: give each as rows of the view, or as a mask ({error})") from error
