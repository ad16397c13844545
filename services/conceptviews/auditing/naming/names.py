"""Names for everything in a view that can have one, and a table of what its classes look like."""

from collections.abc import Iterator, Sequence

import numpy as np

from conceptviews.auditing.features.results import FeatureSummary
from conceptviews.auditing.naming.results import (
    Contrast,
    FeatureNames,
    Shortlist,
    Suggestion,
    Suggestions,
)
from conceptviews.auditing.naming.scoring import Evidence, suggest
from conceptviews.auditing.results import AuditSummary, Slice, UnsureGroup
from conceptviews_shared.stats.arrays import Indices
from conceptviews_shared.views.view import View

# A class has an answer if more than half of its images get it, and lacks it if few do.
_MOST, _FEW = 0.5, 0.2


def name_all(
    view: View, features: View, listed: Shortlist, evidence: Evidence, source: str, seed: int
) -> FeatureNames:
    """`evidence` is about those of the shortlist's objects that could be read."""
    labels, random = view.known_classes, np.random.default_rng(seed)
    evidence = evidence.take(np.lexsort([random.random(len(evidence.rows)), labels[evidence.rows]]))
    rows = evidence.rows

    slices = {id: name_group(each, labels, evidence, random) for id, each in listed.slices.items()}
    present = np.unique(labels[rows])
    targets = [
        features.take(rows).activations > 0,
        view.take(rows).activations,
        labels[rows, None] == present,
    ]
    found = suggest(np.hstack(targets), evidence, np.zeros(len(rows), np.int64), random)

    def next_named(ids: Sequence[str]) -> Suggestions:
        return {id: names for id in ids if (names := next(found))}

    return FeatureNames(
        source=source,
        objects=len(rows),
        slices={id: names for id, names in slices.items() if names},
        features=next_named(features.features),
        neurons=next_named(view.features),
        classes=next_named([view.classes[at] for at in present]),
    )


def name_group(
    group: Contrast, labels: Indices, evidence: Evidence, random: np.random.Generator
) -> list[Suggestion]:
    """What sets the members apart from other objects of their own classes."""
    evidence = evidence.take(np.isin(evidence.rows, [*group.members, *group.controls]))
    inside, strata = np.isin(evidence.rows, group.members), labels[evidence.rows]
    dealt = np.lexsort([random.random(len(inside)), strata, inside])
    return next(suggest(inside[dealt, None], evidence.take(dealt), strata[dealt], random))


def feature_table(
    features: FeatureSummary, audit: AuditSummary, names: FeatureNames
) -> Iterator[tuple[object, ...]]:
    """The dictionary's features, and then the slices' own, which go by their slice's name."""

    def first(suggested: Sequence[Suggestion]) -> tuple[object, object]:
        return (suggested[0].name, suggested[0].score) if suggested else ("", "")

    yield "feature", "name", "score", "share", "slices"
    for each in features.profiles:
        yield each.name, *first(names.features.get(each.name, ())), each.share, ""
    groups: list[Slice | UnsureGroup] = [*audit.slices, *audit.unsure_groups]
    for feature in dict.fromkeys(group.feature for group in groups if group.feature):
        using = [group.id for group in groups if group.feature == feature]
        suggested = [each for id in using for each in names.slices.get(id, ())]
        yield feature, *first(suggested), "", " ".join(using)


def knowledge_table(
    view: View, evidence: Evidence, questions: Sequence[Sequence[str]]
) -> list[list[str]]:
    """A header, and a row of "yes", "no" and "?" for each class that has an image.

    Answers that do not tell any two classes apart are left out. Without any, the table is empty.
    """
    present, labels = np.unique(view.known_classes[evidence.rows], return_inverse=True)
    columns = {
        answer: cells
        for question in questions
        for answer, cells in zip(
            question, _cells(evidence.about(question).fits, labels), strict=True
        )
    }
    telling = {answer: cells for answer, cells in columns.items() if {"yes", "no"} <= set(cells)}
    rows = zip((view.classes[at] for at in present), *telling.values(), strict=True)
    return [["class", *telling], *map(list, rows)] if telling else []


def _cells(fits: np.ndarray, labels: np.ndarray) -> Iterator[list[str]]:
    """For each answer, a cell for each class, by two votes that must agree.

    One takes the answer that fits an image best, and so favours those that fit anything a little.
    The other takes the one that fits it most unusually well, which may still be a poor fit.
    """
    votes = fits.argmax(axis=1), (fits - fits.mean(axis=0)).argmax(axis=1)
    for at in range(fits.shape[1]):
        shares = np.array([np.bincount(labels, best == at) for best in votes]) / np.bincount(labels)
        has, lacks = (shares > _MOST).all(axis=0), (shares <= _FEW).all(axis=0)
        yield np.select([has, lacks], ["yes", "no"], "?").tolist()
