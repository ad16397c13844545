"""Names as short lines of text, and the room that these take."""

import textwrap
import unicodedata
from collections.abc import Sequence

FONT_SIZE = 11
LINE_HEIGHT = 13
LINE_LENGTH = 18

# Widths in em, a little above those of DejaVu Sans, the widest of the usual sans-serif fonts.
_WIDTHS = {
    **dict.fromkeys("abcdeghknopqsuvxyz0123456789", 0.64),
    **dict.fromkeys("ABCDEFGHKLNOPQRSTUVXYZ", 0.79),
    **dict.fromkeys("frt-()/", 0.42),
    **dict.fromkeys("ijlIJ .,:;'", 0.34),
}


def text_width(line: str) -> float:
    """At least the line's width in pixels, with no font at hand."""
    letters = (
        each for each in unicodedata.normalize("NFD", line) if not unicodedata.combining(each)
    )
    return FONT_SIZE * sum(_WIDTHS.get(letter, 1.05) for letter in letters)


def label_lines(names: Sequence[str], count: int, max_lines: int) -> list[str]:
    """As many of `names` as fit, and how many of all `count` that leaves.

    >>> label_lines(["n1", "n2", "lives in fresh water", "flies"], 4, 3)
    ['n1, n2', '+2']
    """
    lines: list[str] = []
    shown, packed = 0, False
    for name in names:
        room = max(1, max_lines - (shown + 1 < count))
        short = len(name) <= LINE_LENGTH // 2
        if packed and short and len(lines) <= room and len(lines[-1]) + len(name) < LINE_LENGTH - 1:
            lines[-1] += f", {name}"
        else:
            fitted = room + (shown > 0)
            wrapped = textwrap.wrap(name[:200], LINE_LENGTH, max_lines=fitted, placeholder="…")
            if len(lines) + len(wrapped) > room:
                break
            lines += wrapped or ["?"]
        shown, packed = shown + 1, short
    return [*lines, f"+{count - shown:,}"] if shown < count else lines
