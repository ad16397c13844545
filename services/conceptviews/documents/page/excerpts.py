"""A document as a report shows it: with its keywords marked, and cut down if it is long."""

from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

import numpy as np

from conceptviews.documents.results import MARKED_CONCEPTS, Prediction

SHOWN_WHOLE = 1200
AROUND = 60
"""Characters on each side of a mark."""
PLACES_OF_KEYWORD = 2

_LEFT_OUT = -1.0


class Passage(NamedTuple):
    text: str
    share: float | None = None
    """For a keyword, its part of the score, where the strongest has 1."""
    left_out: int = 0
    """How many characters of a long text it stands for."""


def excerpt(text: str, prediction: Prediction) -> list[Passage]:
    shares: dict[str, float] = defaultdict(float)
    for concept in prediction.concepts[:MARKED_CONCEPTS]:
        for keyword in concept.keywords:
            shares[keyword] += concept.contribution / len(concept.keywords)
    marks = [mark for mark in prediction.marks if mark.keyword in shares]
    strongest = max(shares.values(), default=0) or 1

    # Each character's share. A word may stand in a phrase as well, and takes the stronger mark.
    level = np.zeros(len(text), np.float32)
    for mark in marks:
        stretch = level[mark.start : mark.end]
        np.maximum(stretch, shares[mark.keyword] / strongest, out=stretch)
    if len(text) > SHOWN_WHOLE:
        shown = np.full(len(text), False)
        shown[_between_words(text, 0, 0 if marks else SHOWN_WHOLE)] = True
        for _, places in groupby(sorted(marks, key=lambda m: m.keyword), lambda m: m.keyword):
            for mark in list(places)[:PLACES_OF_KEYWORD]:
                shown[_between_words(text, mark.start, mark.end)] = True
        level[~shown] = _LEFT_OUT

    starts = np.flatnonzero(np.diff(level, prepend=np.nan)).tolist()
    return [
        Passage(text="", left_out=end - start)
        if level[start] == _LEFT_OUT
        else Passage(text=text[start:end], share=float(level[start]) or None)
        for start, end in zip(starts, [*starts[1:], len(text)], strict=False)
    ]


def _between_words(text: str, start: int, end: int) -> slice:
    """The mark with what stands around it, cut at spaces where there are any."""
    first, last = max(start - AROUND, 0), end + AROUND
    before = text.find(" ", first, start) if first else -1
    after = text.rfind(" ", end, last) if last < len(text) else -1
    return slice(first if before < 0 else before + 1, last if after < 0 else after)
