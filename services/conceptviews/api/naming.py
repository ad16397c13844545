"""`name_features`: suggested names for what a view holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from conceptviews.auditing.audit import audit
from conceptviews.auditing.features.features import FeatureView
from conceptviews.auditing.naming.results import COLUMNS, FeatureNames
from conceptviews.auditing.naming.steps import NamingOptions, name_view
from conceptviews.client.in_memory import existing, is_batches, is_path, temporary_files
from conceptviews.client.running import run_in_this_process
from conceptviews.client.staging import stage
from conceptviews.extraction.results import ExtractionSummary
from conceptviews.extraction.steps.views import view_of
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.messages.views import Tables
from conceptviews_shared.records import Tabular, validated, warned
from conceptviews_shared.runtime.artifacts import keep, load
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.views.frames import only_counts
from conceptviews_shared.views.soundness import warn_about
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
    view.require_one_label("name_features")
    warn_about(view)
    data = _in_order_of(view, data)
    with temporary_files() as temporary:
        words = None if vocabulary is None else existing(temporary.lines(vocabulary))
        given = {"model": model, "objects": objects, "device": device, "precision": precision}
        options = validated(NamingOptions, vocabulary=words, **given)
        tables, store = validated(Tables, columns=columns or {}), FolderStore(Settings().home)
        opened = temporary.opened(data, tables.columns_of_data())
        file = Upload(name=view.name, artifact=keep(view, store))
        extracted = run_in_this_process(
            partial(view_of, file, view.name, opened, tables), store, progress
        )
        if not extracted.can_be_shown:
            raise BadInput("data: its rows are no pictures and no texts")
        texts = load(extracted.texts, list[str], store) if extracted.texts else None
        members = keep(_groups(view, groups, texts, seed), store)
        named = run_in_this_process(
            partial(name_view, extracted, members, stage(options), seed), store, progress
        )
    table = load(named.intermediates["knowledge"], list[list[str]], store)
    knowledge = pd.DataFrame(table[1:], columns=table[0]).set_index("class") if table else None
    notices = load(extracted.summary, ExtractionSummary, store).notices if is_path(data) else []
    names = load(named.summary, FeatureNames, store)
    if isinstance(view, FeatureView):  # Features that are learned from these would share their ids.
        names = names.model_copy(update={"features": names.neurons, "neurons": {}})
    naming = Naming(names, knowledge)
    return warned(naming, [each for each in notices if each.code in _OF_MATCHING])


def _groups(
    view: View, groups: Mapping[str, Any] | None, texts: list[str] | None, seed: int
) -> dict[str, Sequence[int]]:
    if groups is None:
        found = audit(view, texts=texts, seed=seed)
        return {each.id: each.members for each in found.slices or found.unsure_groups}
    try:
        return {str(id): _rows(np.asarray(each), len(view)) for id, each in groups.items()}
    except (IndexError, TypeError) as error:
        raise BadInput(f"groups: give each as rows of the view, or as a mask ({error})") from error


def _rows(group: np.ndarray, count: int) -> list[int]:
    is_mask = len(group) == count > 2 and np.isin(group, (0, 1)).all()
    return np.arange(count)[group == 1 if is_mask else group].tolist() if len(group) else []


def _in_order_of(view: View, data: Any) -> Any:
    """A Series whose index names the view's objects is put in their order."""
    if not (isinstance(data, pd.Series) and view.objects and data.index.is_unique):
        return data
    places = data.index.astype(str).get_indexer(view.objects)
    is_named = places.min() >= 0 and not only_counts(data.index)
    return data.iloc[places] if is_named else data
