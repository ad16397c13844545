"""A report's pictures, each stored once however many sections and models show it."""

import re

LARGEST_REPORT_BYTES = 15_000_000
# Users' text is escaped, so only our own templates can write these.
_PICTURE = re.compile(rb'(?<=<img data-picture=")[^"]*')
_LIST = b"<!--pictures-->"


def with_pictures_once(html: bytes) -> bytes:
    """Each picture becomes its place in one list.

    Pictures take the room that the text leaves in the page's order, so the findings' come first.
    One that finds none has an empty line, and the page shows its object's name.
    """
    places: dict[bytes, int] = {}
    html = _PICTURE.sub(lambda found: b"%d" % places.setdefault(found[0], len(places)), html)
    room = LARGEST_REPORT_BYTES - len(html) - len(places)
    lines = []
    for picture in places:
        room -= len(picture)
        lines.append(picture if room > 0 else b"")
    return html.replace(_LIST, b"\n".join(lines))
