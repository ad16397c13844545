"""Rules from neurons to an attribute and from attributes to a neuron, on the dichotomic view."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conceptviews.explanation.attributes import Attribute
from conceptviews.explanation.results import Direction, RuleOptions
from conceptviews.explanation.significance import NO_CHECKPOINT, Checkpoint, Claim, judge
from conceptviews.explanation.subgroups import NO_LITERAL, Literals, Subgroups, SubgroupSearch
from conceptviews_shared.fca.bitsets import Bitsets, sizes
from conceptviews_shared.fca.effort import DEFAULT_EFFORT, Effort

# The exponent of `StandardQF` in the paper's scripts.
SIZE_WEIGHT: dict[Direction, float] = {"neurons_to_attribute": 1.0, "attributes_to_neuron": 0.2}
# With a single class on one side, any rule just describes that class.
MIN_CLASSES = 2
_GAIN_PER_LITERAL = 1.05
_SAME_CLASSES = 0.7
_SAME_LITERALS = 0.5


@dataclass(frozen=True, eq=False)
class Target:
    """Of k neurons or attributes, literal i is the i-th and literal k + i its negation."""

    direction: Direction
    literal: int
    positives: Bitsets
    search: SubgroupSearch


@dataclass(frozen=True, eq=False)
class FoundRule:
    target: Target
    premise: list[int]
    cover: Bitsets
    quality: float
    chance_quality: float
    p_value: float
    significant: bool


def neuron_literals(levels: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Literals × rows, from a dichotomic view's rows × neurons."""
    return np.vstack([levels.T > 0, levels.T == 0])


def attribute_literals(attributes: Sequence[Attribute]) -> NDArray[np.bool_]:
    """Literals × classes. Of a class that is unknown, neither literal is true."""
    return np.array([each.has for each in attributes] + [each.lacks for each in attributes])


def targets_of(
    class_view: NDArray[np.uint8], attributes: Sequence[Attribute], options: RuleOptions
) -> Iterator[Target]:
    """Each attribute among the classes where it is known, then each neuron and its negation."""
    neurons = Literals.of(neuron_literals(class_view))
    features = Literals.of(attribute_literals(attributes))
    has, lacks = np.split(features.covers, 2)
    described = np.bitwise_or.reduce(features.covers)
    sides: dict[Direction, tuple[Literals, Iterable[tuple[Bitsets, Bitsets]]]] = {
        "neurons_to_attribute": (neurons, zip(has, has | lacks, strict=True)),
        "attributes_to_neuron": (features, ((on & described, described) for on in neurons.covers)),
    }
    for direction, (premises, targets) in sides.items():
        searches: dict[bytes, SubgroupSearch] = {}  # Targets with one search can share shuffles.
        limits = SIZE_WEIGHT[direction], options.depth, options.beam_width
        for literal, (positives, rows) in enumerate(targets):
            if MIN_CLASSES <= sizes(positives) <= sizes(rows) - MIN_CLASSES:
                search = searches.setdefault(
                    rows.tobytes(), SubgroupSearch(premises, rows, *limits)
                )
                yield Target(direction, literal, positives, search)


def distinct_rules(found: Subgroups, count: int) -> Subgroups:
    """The best few that differ in their classes and in their literals, shortest first.

    A longer rule goes before a shorter one only if each further literal adds 5% to its quality.
    """
    used = found.literals != NO_LITERAL
    lengths = used.sum(axis=1)
    merit = np.where(found.qualities > 0, found.qualities / _GAIN_PER_LITERAL**lengths, 0)
    chosen: list[int] = []
    while len(chosen) < count and merit.any():
        chosen.append(best := int(merit.argmax()))
        cover, literals = found.covers[best], found.literals[best, used[best]]
        shared = (found.literals[..., None] == literals).sum(axis=(1, 2))
        merit[sizes(found.covers & cover) >= _SAME_CLASSES * sizes(found.covers | cover)] = 0
        merit[shared >= _SAME_LITERALS * (lengths + len(literals) - shared)] = 0
        merit[shared == len(literals)] = 0
    return found[np.array(sorted(chosen, key=lambda at: lengths[at]), np.int64)]


def find_rules(
    class_view: NDArray[np.uint8],
    attributes: Sequence[Attribute],
    options: RuleOptions,
    seed: int,
    effort: Effort = DEFAULT_EFFORT,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> list[FoundRule]:
    """For each target its significant rules, or else the one that came nearest."""
    targets = list(targets_of(class_view, attributes, options)) if attributes else []
    if not targets:
        return []
    subgroups_of: Callable[[SubgroupSearch, Bitsets], Subgroups] = SubgroupSearch.subgroups
    if options.search == "pysubgroup":
        # Imported here, as it brings pandas and matplotlib with it.
        from conceptviews.explanation.pysubgroup_search import beam_search_subgroups

        subgroups_of = beam_search_subgroups

    found = [
        distinct_rules(subgroups_of(target.search, target.positives), options.rules_per_target)
        for target in targets
    ]
    claims = [
        Claim(target.direction, target.search, int(sizes(target.positives)), each.qualities)
        for target, each in zip(targets, found, strict=True)
    ]
    judgements = judge(claims, len(class_view), seed, effort, checkpoint)

    rules = []
    for target, each, judged in zip(targets, found, judgements, strict=True):
        best = each.qualities.max(initial=0)
        rules += [
            FoundRule(
                target,
                premise,
                each.covers[at],
                float(each.qualities[at]),
                float(judged.chance_qualities[at]),
                float(judged.p_values[at]),
                bool(judged.significant[at]),
            )
            for at, premise in enumerate(each.conjunctions())
            if judged.significant[at] or each.qualities[at] == best
        ]
    return rules
