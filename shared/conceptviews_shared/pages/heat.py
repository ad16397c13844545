"""A report's heat maps, as the lines that `heat.js` reads."""

import base64
import json
from collections.abc import Iterable
from itertools import accumulate

from markupsafe import Markup

from conceptviews_shared.heat import HeatMap
from conceptviews_shared.pages.presentation import Subject

HEAT_MAP_BYTES = 3_000_000


def heat_map_lines(subjects: Iterable[Subject | None]) -> Markup:
    """A line for each map, the most wanted first. The models share the room."""
    by_model = {each.position: each.heat_maps for each in subjects if each and each.heat_maps}
    kept = []
    for position, heat in by_model.items():
        lines = [
            _line([position, name, row, heat.method], drawn)
            for name, maps in heat.maps.items()
            for row, drawn in maps.items()
        ]
        room = HEAT_MAP_BYTES // len(by_model)
        kept += lines[: sum(size <= room for size in accumulate(map(len, lines)))]
    return Markup("".join(kept))


def _line(about: list[object], drawn: HeatMap) -> str:
    levels = bytes(round(255 * value) for row in drawn.values for value in row)
    fields = [*about, len(drawn.values[0]), base64.b64encode(levels).decode(), drawn.pieces]
    return json.dumps(fields, separators=(",", ":")).replace("<", "\\u003c") + "\n"
