"""What a report shows of single rows: thumbnails or excerpts, and their heat maps."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, chain, zip_longest
from typing import Any

from conceptviews.extraction.passes import one_input
from conceptviews.extraction.second_pass import SecondPass, as_one
from conceptviews.extraction.steps.networks import running
from conceptviews.extraction.steps.views import opened
from conceptviews.extraction.thumbnails import LARGE, SMALL, data_uri, pictures_among
from conceptviews_shared.heat import HeatMaps
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.views import Extracted, ObjectList, Thumbnails, features_in
from conceptviews_shared.runtime.artifacts import Stored, Texts
from conceptviews_shared.runtime.steps import StepContext, step

EXCERPT_LENGTH = 600
_ROUND = 256
# The most wanted pictures are large. The rest of the budget goes six times as far on small ones.
_SHARE_OF_LARGE = 0.7


async def thumbnails(
    extracted: Extracted, wanted: list[Artifact], budget_bytes: int
) -> Artifact | None:
    """The stored `Thumbnails` of stored `ObjectList`s, or None where rows cannot be shown."""
    if extracted.texts:
        return await cut_excerpts.stored(extracted.texts, wanted, budget_bytes)
    if extracted.has_pictures:
        return await draw_thumbnails.stored(extracted.without_model(), wanted, budget_bytes)
    return None


async def heat_maps(extracted: Extracted, wanted: list[Artifact], objects: int) -> Artifact | None:
    """The stored `HeatMaps` of stored `ObjectList`s, or None where the job has no model to run."""
    if not (objects and extracted.networks and extracted.can_be_shown):
        return None
    return await draw_heat_maps.stored(extracted, wanted, objects)


def wanted_rows(lists: Sequence[ObjectList]) -> list[int]:
    """The lists take turns, and their spare rows come last."""
    turns = chain(
        *zip_longest(*(each.indices for each in lists)),
        *zip_longest(*(each.spare for each in lists)),
    )
    return [row for row in dict.fromkeys(turns) if row is not None]


@step("choosing excerpts")
def cut_excerpts(texts: Texts, wanted: list[Stored[ObjectList]], budget_bytes: int) -> Thumbnails:
    rows = [row for row in wanted_rows(wanted) if texts[row]]
    shown = {row: " ".join(texts[row][: 4 * EXCERPT_LENGTH].split()) for row in rows}
    shown = {r: t[:EXCERPT_LENGTH] + "…" * (len(t) > EXCERPT_LENGTH) for r, t in shown.items()}
    spent = dict(zip(shown, accumulate(len(text.encode()) for text in shown.values()), strict=True))
    return Thumbnails(images={}, texts={r: t for r, t in shown.items() if spent[r] <= budget_bytes})


@step("drawing thumbnails")
def draw_thumbnails(
    extracted: Extracted, wanted: list[Stored[ObjectList]], budget_bytes: int, context: StepContext
) -> Thumbnails:
    """Draw in rounds, each read in the data's order, until the budget is spent."""
    _, summary, data = opened(extracted, context)
    assert data
    rows, spent = wanted_rows(wanted), 0
    images: dict[int, str] = {}
    for start in range(0, len(rows), _ROUND):
        part = rows[start : start + _ROUND]
        drawn = dict(pictures_among(data.read(part), summary.seen_as))
        for row in filter(drawn.__contains__, part):
            uri = data_uri(drawn[row], LARGE if spent < _SHARE_OF_LARGE * budget_bytes else SMALL)
            if (spent := spent + len(uri)) > budget_bytes:
                return Thumbnails(images=images)
            images[row] = uri
        context.progress(spent, budget_bytes)
    return Thumbnails(images=images)


@contextmanager
def second_pass(extracted: Extracted, context: StepContext) -> Iterator[SecondPass]:
    """The model that made a view, ready to run again, with the inputs of the view's rows.

    Use it in a step that has `framework=True`, and only where there are `extracted.networks`.
    """
    view, summary, data = opened(extracted, context)
    model, batches = extracted.networks[0], extracted.batches
    source = batches or (data and data.shards[0])
    assert source
    with running(extracted.networks, source, context) as networks:

        def inputs(rows: list[int]) -> Iterator[tuple[int, Any]]:
            if batches:
                yield from batches.batches.value.runs[model].inputs(rows)
            elif data:
                for row, found in data.read(rows):
                    yield row, one_input(networks[0], found, model.preprocessing)

        is_bgr = bool(summary.preprocessing and summary.preprocessing.channels == "bgr")
        yield SecondPass(as_one(networks), view, inputs, is_bgr)


@step("drawing heat maps", framework=True)
def draw_heat_maps(
    extracted: Extracted, wanted: list[Stored[ObjectList]], objects: int, context: StepContext
) -> HeatMaps:
    from conceptviews.extraction.heat import maps

    _, summary, data = opened(extracted, context)
    # Without knowing how image files were cropped, nobody knows where on them a map would lie.
    placed = summary.seen_as or (data and data.shards[0].kind in ("array", "texts"))
    if not (placed and (features := features_in(wanted))):
        return HeatMaps()
    with second_pass(extracted, context) as again:
        return maps.heat_maps(again, features, objects, context.progress)
