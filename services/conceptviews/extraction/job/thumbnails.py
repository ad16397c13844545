"""Pictures or excerpts of the objects that a report shows."""

import json
from collections.abc import Sequence
from itertools import accumulate, chain, zip_longest

from PIL import Image

from conceptviews.extraction.job.messages import DrawThumbnails
from conceptviews.extraction.job.shards import positions, read_objects
from conceptviews.extraction.results import ExtractionSummary
from conceptviews.extraction.thumbnails import LARGE, SMALL, as_picture, as_seen, data_uri
from conceptviews_shared.messages.views import DataIndex, Dataset, ObjectList, Thumbnails
from conceptviews_shared.runtime.steps import StepContext

_ROUND = 256
EXCERPT_LENGTH = 600
# The most wanted pictures are large. The rest of the budget goes six times as far on small ones.
_SHARE_OF_LARGE = 0.7


def wanted_rows(lists: Sequence[ObjectList]) -> list[int]:
    """The lists take turns, and their spare rows come last."""
    turns = chain(
        *zip_longest(*(each.indices for each in lists)),
        *zip_longest(*(each.spare for each in lists)),
    )
    return [row for row in dict.fromkeys(turns) if row is not None]


def draw_thumbnails(step: DrawThumbnails, context: StepContext) -> Thumbnails:
    """In rounds, each read in the data's order, until the budget is spent."""
    store = context.store
    dataset = store.get_message(step.dataset, Dataset)
    rows = wanted_rows([store.get_message(each, ObjectList) for each in step.wanted])
    if step.texts:
        return _excerpts(json.loads(store.get_bytes(step.texts)), rows, step.budget_bytes)
    how = store.get_message(step.summary, ExtractionSummary).seen_as
    view, index = context.view(step.view), store.get_message(dataset.index, DataIndex)
    wanted = positions(view, index, rows)
    images: dict[int, str] = {}
    spent = 0
    for start in range(0, len(rows), _ROUND):
        part, drawn = slice(start, start + _ROUND), {}
        for position, found in read_objects(dataset, wanted[part], context):
            picture = as_seen(found, how) if isinstance(found, Image.Image) else as_picture(found)
            if picture is None:
                return Thumbnails(images={})
            drawn[position] = picture
        for row, position in zip(rows[part], wanted[part], strict=True):
            if position not in drawn:  # The data that came with a view file may lack it.
                continue
            side = LARGE if spent < _SHARE_OF_LARGE * step.budget_bytes else SMALL
            uri = data_uri(drawn[position], side)
            if (spent := spent + len(uri)) > step.budget_bytes:
                return Thumbnails(images=images)
            images[row] = uri
        context.progress(spent, step.budget_bytes)
    return Thumbnails(images=images)


def _excerpts(texts: list[str], rows: list[int], budget_bytes: int) -> Thumbnails:
    shown = {row: " ".join(texts[row][: 4 * EXCERPT_LENGTH].split()) for row in rows if texts[row]}
    shown = {r: t[:EXCERPT_LENGTH] + "…" * (len(t) > EXCERPT_LENGTH) for r, t in shown.items()}
    spent = dict(zip(shown, accumulate(len(text.encode()) for text in shown.values()), strict=True))
    return Thumbnails(images={}, texts={r: t for r, t in shown.items() if spent[r] <= budget_bytes})
