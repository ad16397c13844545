"""A new head that leans less on the slices, judged on objects that it never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from conceptviews.auditing.features.dictionary import dictionary_sizes
from conceptviews.auditing.repair.judging import NOT_JUDGED, Answers, judge
from conceptviews.auditing.repair.lessons import balanced_lessons, plain_lessons
from conceptviews.auditing.repair.refitting import refit
from conceptviews.auditing.repair.results import RepairOptions, RepairSummary
from conceptviews.auditing.slices.describing import in_words
from conceptviews.auditing.slices.halves import near_duplicates
from conceptviews.auditing.slices.outcomes import Indices, Outcomes
from conceptviews.auditing.slices.residuals import Residuals
from conceptviews.auditing.slices.search import overlap
from conceptviews.auditing.slices.slices import Discovery, Group, find_slices
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Notice, notice_of, some_of
from conceptviews_shared.views.view import UNLABELLED, LinearHead, View

FOLDS = 5
FEWEST_OBJECTS = 50
# Further folds would take long, and hardly sharpen the figures.
_ENOUGH_JUDGED = 20_000


@dataclass(frozen=True, eq=False)
class Mending:
    head: LinearHead
    """The old one, if no other is better."""
    summary: RepairSummary
    answers: Answers


def mend(
    view: View,
    options: RepairOptions,
    texts: Sequence[str] | None = None,
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> Mending:
    """Cross-validate the whole repair, the search for slices included, and then do it on all."""
    picked, seed = options.slices, options.seed
    _check(view, texts)
    outcomes, random = Outcomes.errors(view, texts), np.random.default_rng(seed)
    found = find_slices(outcomes, seed, first_feature=sum(dictionary_sizes(view)))
    groups = {f"s{number}": group for number, group in enumerate(found.groups, 1)}
    if unknown := [each for each in picked if each not in groups]:
        raise BadInput(
            f"{view.name}: it has no slice {some_of(unknown)}; with the seed {seed}, the audit "
            f"confirms {some_of(groups) or 'none'}"
        )
    aimed = [group for name, group in groups.items() if not picked or name in picked]

    def is_aimed_at(group: Group) -> bool:
        """A fold's slice stands for the one of the whole audit that it overlaps most."""
        return max(found.groups, key=lambda other: overlap(group.members, other.members)) in aimed

    folds = folds_of(outcomes, random)
    retrained, repaired = np.full((2, len(view)), NOT_JUDGED)
    for fold in range(FOLDS):
        if np.count_nonzero(repaired != NOT_JUDGED) < _ENOUGH_JUDGED:
            unseen = np.flatnonzero(folds == fold)
            labels = np.where(folds == fold, UNLABELLED, outcomes.own)
            seen, tested = Outcomes.errors(view.replace(labels=labels), texts), view.take(unseen)
            plain = head = refit(view.head, plain_lessons(seen, seed))
            if aimed:
                own = find_slices(seen, seed)
                if theirs := [each for each in own.groups if not picked or is_aimed_at(each)]:
                    head = _repaired(seen, own, theirs, seed)
            retrained[unseen] = tested.replace(**plain._asdict()).predictions
            repaired[unseen] = tested.replace(**head._asdict()).predictions
        progress(fold + 1, FOLDS + 1)

    answers = Answers(outcomes.own, view.predictions, retrained, repaired)
    slices = {
        name: (in_words(group, view.classes), group.members, group in aimed)
        for name, group in groups.items()
    }
    summary = judge(answers, view.classes, slices, options.tolerance, _notices(outcomes))
    head = view.head
    if summary.verdict == "repaired":
        head = _repaired(outcomes, found, aimed, seed)
    elif summary.verdict == "retrained":
        head = refit(view.head, plain_lessons(outcomes, seed))
    return Mending(head, summary, answers)


def with_head(view: View, head: LinearHead) -> View:
    return view.replace(**head._asdict(), name=f"{view.name}-repaired")


def folds_of(outcomes: Outcomes, random: np.random.Generator) -> Indices:
    """Each labelled object's fold. Classes and errors are dealt evenly, copies together."""
    rows = np.flatnonzero(outcomes.own != UNLABELLED)
    known = outcomes.take(rows)
    families = near_duplicates(Residuals.of(known, random).points, known.own)
    _, firsts = np.unique(families, return_index=True)
    order = np.lexsort([random.random(len(firsts)), known.own[firsts], known.hit[firsts]])
    if len(order) < FEWEST_OBJECTS:
        raise BadInput(
            f"{outcomes.view.name}: a repair needs at least {FEWEST_OBJECTS} labelled objects "
            f"that are no near-duplicates of each other, and there are {len(order)}"
        )
    folds = np.full(len(outcomes), -1)
    folds[rows] = np.argsort(order)[families] % FOLDS
    return folds


def _repaired(outcomes: Outcomes, found: Discovery, groups: list[Group], seed: int) -> LinearHead:
    return refit(outcomes.view.head, balanced_lessons(outcomes, found, groups, seed))


def _check(view: View, texts: Sequence[str] | None) -> None:
    if view.weights is None:
        raise BadInput(f"{view.name}: a repair retrains the linear head, and this view has none")
    if view.labels is None or len(np.setdiff1d(view.labels, UNLABELLED)) < 2:
        raise BadInput(f"{view.name}: a repair needs labels, of at least two classes")
    if texts is not None and len(texts) != len(view):
        raise BadInput(f"texts: there are {len(texts):,} for {len(view):,} objects")


def _notices(outcomes: Outcomes) -> list[Notice]:
    absent = np.setdiff1d(np.arange(len(outcomes.classes)), outcomes.own)
    return notice_of(
        "absent_classes",
        "No object has these classes, so nothing shows what a new head does to them",
        (outcomes.classes[each] for each in absent),
    )
