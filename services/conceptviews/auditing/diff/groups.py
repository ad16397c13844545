"""The slices that broke and those that were fixed or, without labels, those that changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from conceptviews.auditing.diff.pairing import Pairing
from conceptviews.auditing.diff.results import ChangedSlice, Direction
from conceptviews.auditing.diff.tallies import Tallies
from conceptviews.auditing.diff.trials import Flips, Judge, PairedTrial
from conceptviews.auditing.features.dictionary import dictionary_sizes
from conceptviews.auditing.slices.confirmation import LEVEL
from conceptviews.auditing.slices.describing import commonest, examples_of, in_words
from conceptviews.auditing.slices.slices import Discovery, Group, distinct_groups, find_slices
from conceptviews_shared.views.view import UNLABELLED, View

_SEARCHES = 2


@dataclass(frozen=True, eq=False)
class _Find:
    change: Direction
    group: Group
    discovery: Discovery
    flips: Flips


def changed_slices(
    tallies: Tallies, texts: Sequence[str] | None, seed: int
) -> tuple[list[ChangedSlice], int]:
    """The confirmed slices, and how many were tested. The fixed ones have a level of their own."""
    named = replace(
        tallies.pairing,
        old=_told(tallies.pairing.old, "old"),
        new=_told(tallies.pairing.new, "new"),
    )
    pairings: dict[Direction, Pairing] = (
        {"broke": named, "fixed": named.backwards()} if named.labelled else {"disagree": named}
    )
    finds, tested = list[_Find](), 0
    feature = max(sum(dictionary_sizes(view)) for view in (named.old, named.new))
    for change, pairing in pairings.items():
        flips, found = replace(_flips(pairing), texts=texts), dict[Group, _Find]()
        weight = _SEARCHES * (tallies.families if change == "broke" else 1)
        judge = Judge(flips, tallies.tolerance, weight)
        for view, trial in ((pairing.new, judge.on_new), (pairing.old, judge.on_old)):
            discovery = find_slices(
                replace(flips, view=view), seed, feature, trial, correct=np.asarray
            )
            feature, tested = feature + len(discovery.features), tested + discovery.tested
            found |= {each: _Find(change, each, discovery, flips) for each in discovery.groups}
        finds += [found[group] for group in distinct_groups(list(found), flips)]
    ids = (f"s{number}" for number in count(1))
    return [_described(next(ids), find, tallies) for find in finds], tested


def _told(view: View, model: str) -> View:
    """A condition on a column says whose it is."""
    return view.replace(features=tuple(f"the {model} model's {name}" for name in view.features))


def _flips(pairing: Pairing) -> Flips:
    old, new, labels = pairing.old.predictions, pairing.new.predictions, pairing.labels
    view, columns, changed = pairing.new, pairing.new.columns or {}, pairing.changed
    if not pairing.labelled:
        return Flips(view, old, changed, new, columns, wrong=changed, fixed=None)
    mistakes, wrong = np.where(pairing.fixed, old, new), (new != labels) & (labels != UNLABELLED)
    return Flips(view, labels, pairing.broken, mistakes, columns, wrong=wrong, fixed=pairing.fixed)


def _described(id: str, find: _Find, tallies: Tallies) -> ChangedSlice:
    group, flips, rows = find.group, find.flips, np.flatnonzero(find.group.members)
    assert isinstance(group.trial, PairedTrial)
    examples = examples_of(group, find.discovery, flips, None)
    return ChangedSlice(
        id=id,
        change=find.change,
        conditions=list(_in_words(find)),
        objects=len(rows),
        changed=tallies.pairing.changed[rows].sum(),
        p_value=group.p_value,
        regressed=find.change == "broke" and group.trial.p_beyond_tolerance <= LEVEL,
        tally=None if flips.fixed is None else tallies.tally(rows),
        mistaken_for=commonest(flips.taken_for[group.members & flips.hit], flips.classes),
        examples=tallies.pairing.answers(examples.failing),
        look_alikes=examples.look_alikes,
        members=rows.tolist(),
    )


def _in_words(find: _Find) -> Iterator[str]:
    for words in in_words(find.group, find.flips.classes):
        unlabelled = find.change == "disagree" and words.startswith("class is")
        yield f"the old model's {words}" if unlabelled else words
