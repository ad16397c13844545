"""Names for everything in a view that can have one."""

from collections.abc import Iterator, Sequence

import numpy as np

from conceptviews.auditing.features.results import FeatureSummary
from conceptviews.auditing.naming.results import Contrast, FeatureNames, Shortlist, Suggestion
from conceptviews.auditing.naming.scoring import Evidence, suggest
from conceptviews.auditing.naming.shortlist import own_classes
from conceptviews.auditing.results import AuditSummary, Slice, UnsureGroup
from conceptviews_shared.records import Notice
from conceptviews_shared.stats.arrays import Indices
from conceptviews_shared.views.view import View

NO_OBJECTS = Notice(
    code="nothing_to_name_from",
    message="Nothing was named, since that needs the images or texts. Give them with --data.",
)


def name_all(
    view: View, features: View, listed: Shortlist, evidence: Evidence, source: str, seed: int
) -> FeatureNames:
    """`evidence` is about those of the shortlist's objects that could be read."""
    own, random = own_classes(view), np.random.default_rng(seed)
    evidence = evidence.take(np.lexsort([random.random(len(evidence.rows)), own[evidence.rows]]))
    rows = evidence.rows

    def named(ids: Sequence[str], targets: np.ndarray) -> dict[str, list[Suggestion]]:
        found = suggest(targets, evidence, np.zeros(len(rows), np.int64), random)
        return {id: names for id, names in zip(ids, found, strict=True) if names}

    slices = {id: name_group(each, own, evidence, random) for id, each in listed.slices.items()}
    present = np.unique(own[rows])
    return FeatureNames(
        source=source,
        objects=len(rows),
        slices={id: names for id, names in slices.items() if names},
        features=named(features.features, features.take(rows).activations > 0),
        neurons=named(view.features, view.take(rows).activations),
        classes=named([view.classes[at] for at in present], own[rows, None] == present),
    )


def name_group(
    group: Contrast, own: Indices, evidence: Evidence, random: np.random.Generator
) -> list[Suggestion]:
    """What sets the members apart from other objects of their own classes."""
    evidence = evidence.take(np.isin(evidence.rows, [*group.members, *group.controls]))
    inside, strata = np.isin(evidence.rows, group.members), own[evidence.rows]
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
