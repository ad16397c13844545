"""The second pass of a model that runs in the caller's process."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from conceptviews.extraction.data.listing import open_objects
from conceptviews.extraction.extracting import Extraction, networks_of
from conceptviews.extraction.passes import first_objects, objects_at, one_input
from conceptviews.extraction.results import ExtractionSummary
from conceptviews.extraction.second_pass import SecondPass, as_one
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.views.view import View


@contextmanager
def second_pass(
    of: Extraction, data: Any, columns: Columns, view: View, summary: ExtractionSummary
) -> Iterator[SecondPass | None]:
    """`data` is a `Path`, or `UserBatches`. None where no map could be laid over it."""
    with of.undisturbed():
        if not isinstance(data, Path):
            yield SecondPass(as_one(of.networks), view, partial(data.inputs, of.networks[0]))
            return
        with open_objects(data, columns, of.request.settings, of.request.scratch) as opened:
            objects, listed = opened
            request = replace(of.request, example=first_objects(objects))
            networks, asked = networks_of(of.model, request, of.asked, of.transform)
            skipped = {each.object for each in summary.skipped}
            names = listed.objects or range(len(listed))
            places = [place for place, name in enumerate(names) if name not in skipped]

            def inputs(rows: list[int]) -> Iterator[tuple[int, Any]]:
                row_at = {places[row]: row for row in sorted(rows)}
                found = objects_at(objects, row_at)
                return ((row_at[place], one_input(networks[0], x, asked)) for place, x in found)

            placed = summary.seen_as or not isinstance(objects, tuple)
            yield SecondPass(as_one(networks), view, inputs) if placed else None
