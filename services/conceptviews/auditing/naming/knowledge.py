"""A knowledge table that an image-text model fills in, for people who have none."""

from collections.abc import Iterator, Sequence

import numpy as np

from conceptviews.auditing.naming.scoring import Evidence
from conceptviews.auditing.naming.shortlist import own_classes
from conceptviews_shared.views.view import View

# A class has an answer if more than half of its images get it, and lacks it if few do.
_MOST, _FEW = 0.5, 0.2


def knowledge_table(
    view: View, evidence: Evidence, questions: Sequence[Sequence[str]]
) -> list[list[str]]:
    """A header, and a row of "yes", "no" and "?" for each class that has an image.

    Answers that do not tell any two classes apart are left out. Without any, the table is empty.
    """
    present, own = np.unique(own_classes(view)[evidence.rows], return_inverse=True)
    columns = {
        answer: cells
        for question in questions
        for answer, cells in zip(question, _cells(evidence.about(question).fits, own), strict=True)
    }
    telling = {answer: cells for answer, cells in columns.items() if {"yes", "no"} <= set(cells)}
    rows = zip((view.classes[at] for at in present), *telling.values(), strict=True)
    return [["class", *telling], *map(list, rows)] if telling else []


def _cells(fits: np.ndarray, own: np.ndarray) -> Iterator[list[str]]:
    """For each answer, a cell for each class, by two votes that must agree.

    One takes the answer that fits an image best, and so favours those that fit anything a little.
    The other takes the one that fits it most unusually well, which may still be a poor fit.
    """
    votes = fits.argmax(axis=1), (fits - fits.mean(axis=0)).argmax(axis=1)
    for at in range(fits.shape[1]):
        shares = np.array([np.bincount(own, best == at) for best in votes]) / np.bincount(own)
        has, lacks = (shares > _MOST).all(axis=0), (shares <= _FEW).all(axis=0)
        yield np.select([has, lacks], ["yes", "no"], "?").tolist()
