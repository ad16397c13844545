"""Which model is the most accurate, and whether its lead could be chance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from conceptviews.comparison.page import here
from conceptviews_shared.pages.html import count, counted, listing, percent
from conceptviews_shared.pages.presentation import Finding, Section, Subject
from conceptviews_shared.stats.paired import PairedTest
from conceptviews_shared.stats.rates import LEVEL
from conceptviews_shared.stats.units import Units, independent_units
from conceptviews_shared.views.view import UNLABELLED, View


@dataclass(frozen=True)
class Standing:
    """A model against the most accurate one, on the rows that only one of them gets right."""

    view: View
    errors: int
    wins: int
    losses: int
    p_value: float
    """Of the paired test, corrected for all pairs, since the data chose the best model."""
    units: Units


def standings(views: Sequence[View]) -> list[Standing]:
    """The fewest errors first. Empty unless the models share their rows, with one label each."""
    first = views[0]
    if first.labels is None or first.accuracy is None or first.multilabel:
        return []
    if any(view.objects != first.objects for view in views):
        return []
    if any(not np.array_equal(np.asarray(view.labels), first.labels) for view in views):
        return []
    wrong = [(view.predictions != view.labels) & (view.labels != UNLABELLED) for view in views]
    order = sorted(range(len(views)), key=lambda at: wrong[at].sum())
    best, pairs = wrong[order[0]], len(views) * (len(views) - 1) / 2
    grouped = next((view for view in views if view.groups is not None), first)
    units = independent_units(grouped, np.sum(wrong, axis=0))

    def standing(at: int) -> Standing:
        wins, losses = int(np.sum(best & ~wrong[at])), int(np.sum(~best & wrong[at]))
        test = PairedTest.of(wrong[at].astype(int) - best, units.ids)
        p_value = min(1.0, pairs * test.p_value)
        return Standing(views[at], int(wrong[at].sum()), wins, losses, p_value, units)

    return [standing(at) for at in order]


def ranking_sections(subjects: Sequence[Subject]) -> list[Section]:
    if not (ranked := standings([subject.view for subject in subjects])):
        return []
    body = here.render("ranking.html", ranked=ranked, noun=subjects[0].noun)
    worst = next(subject for subject in subjects if subject.view is ranked[-1].view)
    findings = [_illustrated(_finding(*ranked), ranked[0].view, worst)]
    return [Section("ranking", "Which is the most accurate", body, findings, topic="differences")]


def _finding(best: Standing, *others: Standing) -> Finding:
    name, errors = best.view.name, counted(best.errors, "error")
    level = [each.view.name for each in others if each.p_value >= LEVEL]
    if len(level) == len(others):
        return Finding(
            f"No model is clearly more accurate than another: {name} makes {errors}, "
            f"while {_others(others)}.",
            sureness="Differences of this size can come about by chance.",
            advice="Choose between them by size or speed, or compare them on more data.",
        )
    sureness, choice = f"Its lead is beyond chance (p < {LEVEL}).", f"Prefer {name}."
    if level:
        sureness = f"Its lead over {listing(level)} may be chance, and that over the rest is not."
        choice = f"Choose between {listing([name, *level], 5)} by size or speed."
    fairest = max((best, *others), key=lambda each: _mean_recall(each.view)).view
    if fairest is not best.view:
        theirs, its = (percent(_mean_recall(each)) for each in (fairest, best.view))
        choice = (
            f"With all classes counting alike, {fairest.name} gets {theirs} right and {name} "
            f"{its}, so choose by what each error costs."
        )
    return Finding(
        f"{name} is the most accurate model: it makes {errors}, while {_others(others)}.",
        stake=others[-1].errors - best.errors,
        sureness=sureness,
        advice=f"{choice} Before you replace a model, see what gets worse with "
        "`conceptviews diff`.",
    )


def _mean_recall(view: View) -> float:
    labels = np.asarray(view.labels)
    sizes = np.bincount(labels[known := labels != UNLABELLED])
    right = np.bincount(labels[known], (view.predictions == labels)[known])
    return float(np.mean(right[sizes > 0] / sizes[sizes > 0]))


def _illustrated(finding: Finding, best: View, worst: Subject) -> Finding:
    """With what the best model gets right and the worst wrong, one object for each class."""
    view = worst.view
    gained = np.flatnonzero((best.predictions == best.labels) & (view.predictions != view.labels))
    by_class = {best.predictions[row]: row for row in worst.showable(gained.tolist())}
    rows = list(by_class.values()) if finding.stake else []
    captions = [f"{view.name}: {worst.outcome(row)}" for row in rows]
    return replace(finding, rows=rows, captions=captions, subject=worst)


def _others(others: Sequence[Standing]) -> str:
    if not others[2:]:
        return listing([f"{each.view.name} makes {count(each.errors)}" for each in others])
    ends = dict.fromkeys(count(each.errors) for each in (others[0], others[-1]))
    return f"the {len(others)} others make {' to '.join(ends)}"
