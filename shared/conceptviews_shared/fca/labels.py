"""Names as short lines of text, and the room that these take."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby

FONT_SIZE = 11
LINE_HEIGHT = 13
LINE_LENGTH = 18
_LONGEST_WORD = 30
_LONGEST_NAME = 44

# A word ends after a space or a joining sign, before a bracket, or at a capital as in CamelCase.
_WORD_END = re.compile(
    r"(?<=[\s_/\\,;-])(?![\s_/\\,;-])|(?<=\w)(?=[(\[])|(?<=[a-z]{2})(?=[A-Z][a-z])"
)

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


def label_lines(names: Sequence[str], count: int, max_lines: int | None) -> list[str]:
    """As many of `names` as fit, and at least one, with how many of all `count` that leaves.

    A name may take several lines, so a comma ends it, or a semicolon where names have commas.

    >>> label_lines(["n1", "n2", "lives in fresh water", "flies"], 4, 4)
    ['n1, n2,', 'lives in fresh', 'water,', 'flies']
    >>> label_lines(["n1", "n2", "lives in fresh water", "flies"], 4, 3)
    ['n1, n2', '+2']
    """
    mark = ";" if any("," in name for name in names) else ","
    lines: list[str] = []
    shown, packed = 0, False
    for name in names:
        short = len(name) <= LINE_LENGTH // 2
        joins = packed and short and len(lines[-1]) + len(name) < LINE_LENGTH - 1
        added = [] if joins else _wrapped(name)
        if shown and max_lines and len(lines) + len(added) + (shown + 1 < count) > max_lines:
            break
        if shown:
            lines[-1] += f"{mark} {name}" if joins else mark
        lines += added
        shown, packed = shown + 1, short
    return [*lines, f"+{count - shown:,}"] if shown < count else lines


def short_forms(names: Iterable[str]) -> dict[str, str]:
    """Each name, or if it is long, its ends and the words that tell it from the others.

    >>> photos = (f"a photo of a very small {x} that sleeps on the sofa" for x in ["cat", "dog"])
    >>> list(short_forms(photos).values())
    ['a photo of a very … cat … sleeps on the sofa', 'a photo of a very … dog … sleeps on the sofa']
    """
    words = {name: _words(name) for name in names}
    tree: dict[str, dict] = {}
    for each in words.values():
        branch = tree
        for word in [*each, ""]:
            branch = branch.setdefault(word, {})
    return {
        name: name if len(name) <= _LONGEST_NAME else _shortened(each, tree)
        for name, each in words.items()
    }


def _shortened(words: list[str], tree: dict[str, dict]) -> str:
    """`tree` holds all names word by word, so it forks at the words that tell them apart."""
    kept = {0}
    for at, word in enumerate(words):
        if len(tree) > 1:
            kept.add(at)
        tree = tree[word]
    room = _LONGEST_NAME - sum(len(words[at]) + 2 for at in kept)
    for at in sorted(range(len(words)), key=lambda at: min(at, 1.5 * (len(words) - 1 - at))):
        room -= 0 if at in kept else len(words[at])
        if room < 0:
            break
        kept.add(at)
    runs = groupby(range(len(words)), kept.__contains__)
    return "".join("".join(words[at] for at in run) if keep else "… " for keep, run in runs).strip()


def _words(name: str) -> list[str]:
    """Each with the spaces and signs that follow it. Only a word wider than any label is split."""
    return [
        word[start : start + _LONGEST_WORD]
        for word in _WORD_END.split(name)
        for start in range(0, len(word), _LONGEST_WORD)
    ]


def _wrapped(name: str) -> list[str]:
    lines = [""]
    for word in _words(" ".join(name.split()) or "?"):
        if lines[-1] and len((lines[-1] + word).rstrip()) > LINE_LENGTH:
            lines.append("")
        lines[-1] += word
    return [line.strip() for line in lines]
