"""Heat maps go into a report once it is written, since a live model's come after the job."""

import base64
import json
from collections.abc import Mapping
from itertools import accumulate

from conceptviews_shared.heat import HeatMap, HeatMaps
from conceptviews_shared.pages.pictures import LARGEST_REPORT_BYTES

# Users' text is escaped, so only our own template can write this.
_END = b"<!--heat maps-->"


def with_heat_maps(html: bytes, by_model: Mapping[int, HeatMaps]) -> bytes:
    """A line for each map, which `heat.js` reads. The models share the room that is left."""
    room = (LARGEST_REPORT_BYTES - len(html)) // max(1, len(by_model))
    kept = []
    for position, heat in by_model.items():
        lines = [
            _line([position, name, row, heat.method], drawn)
            for name, maps in heat.maps.items()
            for row, drawn in maps.items()
        ]
        kept += lines[: sum(size <= room for size in accumulate(map(len, lines)))]
    return html.replace(_END, b"".join([*kept, _END]))


def _line(about: list[object], drawn: HeatMap) -> bytes:
    levels = bytes(round(255 * value) for row in drawn.values for value in row)
    fields = [*about, len(drawn.values[0]), base64.b64encode(levels).decode(), drawn.pieces]
    return json.dumps(fields, separators=(",", ":")).replace("<", "\\u003c").encode() + b"\n"
