"""The rules of a view with their figures, and the symbolic interpretation that follows from them.

The interpretation (Definition 3 of Hirth and Hanika) is the context in which a neuron has an
attribute when their sets of classes are similar.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from conceptviews.explanation.attributes import Attribute
from conceptviews.explanation.knowledge import Knowledge
from conceptviews.explanation.results import (
    Interpretation,
    Rule,
    RuleOptions,
    RuleStudy,
    Similarity,
)
from conceptviews.explanation.rules import (
    FoundRule,
    attribute_literals,
    find_rules,
    neuron_literals,
)
from conceptviews.explanation.significance import NO_CHECKPOINT, Checkpoint, benjamini_hochberg
from conceptviews_shared.fca.bitsets import pack, sizes, unpack
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.diagram import line_diagram
from conceptviews_shared.fca.effort import Effort, TooLarge
from conceptviews_shared.records import Notice
from conceptviews_shared.views.symbolic import SymbolicView
from conceptviews_shared.views.view import UNLABELLED, View, row_blocks

LISTED_COUNTEREXAMPLES = 5
DRAWN_CONCEPTS = 40
_BUDGET = 2_000_000


def study_rules(
    view: View,
    dichotomic: SymbolicView,
    knowledge: Knowledge,
    options: RuleOptions,
    seed: int,
    effort: Effort,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> tuple[RuleStudy, dict[Similarity, FormalContext]]:
    """The rules, and the symbolic interpretations as contexts."""
    attributes = knowledge.attributes
    found = find_rules(dichotomic.classes, attributes, options, seed, effort, checkpoint)
    rules = describe_rules(found, view, dichotomic.objects, attributes)
    names, jaccard = [attribute.name for attribute in attributes], np.zeros(0)
    contexts: dict[Similarity, FormalContext] = {}
    if attributes:
        jaccard = overlaps(dichotomic.classes, attributes)
        linked = linked_by_rule(found, len(view.features), len(names))
        contexts["rule"] = FormalContext(view.features, names, linked)
        contexts["jaccard"] = FormalContext(view.features, names, jaccard > options.jaccard)
    study = RuleStudy(
        rules=rules,
        attributes=names,
        tables=knowledge.tables,
        interpretations=[summarize(*each) for each in contexts.items()],
        largest_overlap=jaccard.max(initial=0),
        options=options,
        notices=knowledge.notices + object_view_notices(rules),
    )
    return study, contexts


def describe_rules(
    found: Sequence[FoundRule],
    view: View,
    object_view: NDArray[np.uint8],
    attributes: Sequence[Attribute],
) -> list[Rule]:
    """Significant rules first, then the short ones, then those furthest ahead of chance."""
    if not found:
        return []
    neurons = _with_negations(list(view.features))
    features = _with_negations([attribute.name for attribute in attributes])
    on_objects = _count_objects(found, object_view, _classes_of_objects(view), attributes)
    rules = []
    for rule, objects, p_value, holds in zip(
        found, on_objects.tolist(), *_tested(on_objects), strict=True
    ):
        objects_covered, objects_correct, objects_with, objects_known = objects
        target = rule.target
        from_neurons = target.direction == "neurons_to_attribute"
        premises, conclusions = (neurons, features) if from_neurons else (features, neurons)
        counted = rule.cover, rule.cover & target.positives, target.positives, target.search.rows
        covered, correct, positives, total = sizes(np.array(counted)).tolist()
        objects_lift = objects_correct * objects_known / (objects_covered * objects_with or 1)
        wrong = np.flatnonzero(unpack(rule.cover & ~target.positives, len(view.classes)))
        in_column_order = sorted(rule.premise, key=lambda at: at % (len(premises) // 2))
        rules.append(
            Rule(
                premise=[premises[literal] for literal in in_column_order],
                then=conclusions[target.literal],
                covered=covered,
                correct=correct,
                p_value=rule.p_value,
                significant=rule.significant,
                direction=target.direction,
                support=covered / total,
                confidence=correct / covered,
                lift=correct / covered * total / positives,
                quality=rule.quality,
                chance_quality=rule.chance_quality,
                counterexamples=[view.classes[at] for at in wrong[:LISTED_COUNTEREXAMPLES]],
                objects_covered=objects_covered,
                objects_correct=objects_correct,
                objects_lift=objects_lift if objects_covered else None,
                objects_p_value=p_value,
                holds_on_objects=holds,
            )
        )
    return sorted(rules, key=_rank)


def _rank(rule: Rule) -> tuple[bool, int, float]:
    return not rule.significant, len(rule.premise), rule.chance_quality / rule.quality


def object_view_notices(rules: Sequence[Rule]) -> list[Notice]:
    """Rules are found on the weights, and a neuron's values need not follow its weights' signs."""
    significant = [rule for rule in rules if rule.significant]
    failing = sum(not rule.holds_on_objects for rule in significant)
    if failing <= len(significant) / 10:
        return []
    message = (
        f"{failing:,} of the {len(significant):,} rules that beat chance do not beat it on the "
        "objects. They describe the last layer's weights, and not when its neurons fire."
    )
    return [Notice(code="rules_fail_on_objects", message=message)]


def _tested(counts: NDArray[np.int64]) -> tuple[list[float], list[bool]]:
    """On noise, half of all rules have a lift above 1."""
    from scipy.stats import hypergeom

    covered, correct, with_conclusion, known = counts.T
    tails = hypergeom.sf(correct - 1, known, with_conclusion, covered)
    p_values = np.nan_to_num(tails, nan=1).clip(0, 1)
    return p_values.tolist(), (p_values <= benjamini_hochberg(p_values, 0.05)).tolist()


def _with_negations(names: list[str]) -> list[str]:
    return names + [f"not {name}" for name in names]


def _classes_of_objects(view: View) -> NDArray[np.int64]:
    labels = view.predictions if view.labels is None else view.labels
    return np.where(labels == UNLABELLED, view.predictions, labels)


def _count_objects(
    rules: Sequence[FoundRule],
    object_view: NDArray[np.uint8],
    classes: NDArray[np.int64],
    attributes: Sequence[Attribute],
) -> NDArray[np.int64]:
    """Rules × (covered, correct, with the conclusion, with it known).

    An object has its own neurons and its class's attributes.
    """
    features = attribute_literals(attributes)
    offset, known = 2 * object_view.shape[1], len(attributes)
    depth = max(len(rule.premise) for rule in rules)

    def literals(rule: FoundRule) -> list[int]:
        """The conclusion, its opposite and the premise. Neurons' literals come first."""
        premise, then = rule.premise + rule.premise[:1] * depth, rule.target.literal
        if rule.target.direction == "neurons_to_attribute":
            return [offset + then, offset + then + known, *premise[:depth]]
        return [then, (then + offset // 2) % offset, *(offset + at for at in premise[:depth])]

    then, otherwise, *premise = np.array([literals(rule) for rule in rules]).T
    counts = np.zeros((len(rules), 4), np.int64)
    for block in row_blocks(len(object_view), offset + len(features)):
        truth = pack(np.vstack([neuron_literals(object_view[block]), features[:, classes[block]]]))
        concluded, stated = truth[then], truth[then] | truth[otherwise]
        covered = np.bitwise_and.reduce(truth[np.array(premise)]) & stated
        counts += sizes(np.stack([covered, covered & concluded, concluded, stated], axis=1))
    return counts


def summarize(similarity: Similarity, context: FormalContext) -> Interpretation:
    """Attributes that no neuron has would only crowd the bottom of the diagram."""
    context = context.subcontext(attributes=np.flatnonzero(context.incidence.any(axis=0)))
    diagram = None
    if context.attributes:
        with suppress(TooLarge):
            diagram = line_diagram(context, max_nodes=DRAWN_CONCEPTS, effort=Effort(_BUDGET))
    neurons = [np.flatnonzero(column).tolist() for column in context.incidence.T]
    return Interpretation(
        similarity=similarity,
        neurons=dict(zip(context.attributes, neurons, strict=True)),
        diagram=diagram,
    )


def overlaps(class_view: NDArray[np.uint8], attributes: Sequence[Attribute]) -> NDArray[np.float64]:
    """Neurons × attributes: Jaccard's |N ∩ A| / |N ∪ A|, among the classes where A is known."""
    neurons = (class_view.T > 0).astype(np.float64)
    has = np.array([attribute.has for attribute in attributes]).T
    lacks = np.array([attribute.lacks for attribute in attributes]).T
    return (neurons @ has) / (neurons @ lacks + has.sum(axis=0))


def linked_by_rule(rules: Sequence[FoundRule], neurons: int, attributes: int) -> NDArray[np.bool_]:
    """Neurons × attributes: a significant rule has one on each side, both plain or both negated."""
    linked = np.zeros((neurons, attributes), bool)
    for rule in rules:
        for literal in rule.premise if rule.significant else ():
            neuron, attribute = literal, rule.target.literal
            if rule.target.direction == "attributes_to_neuron":
                neuron, attribute = attribute, neuron
            if neuron // neurons == attribute // attributes:
                linked[neuron % neurons, attribute % attributes] = True
    return linked


def rule_table(rules: Sequence[Rule]) -> list[list[object]]:
    """A header and a row for each rule, with its lists joined."""
    table: list[list[object]] = [[each.alias or name for name, each in Rule.model_fields.items()]]
    for rule in rules:
        lists = {
            "if": " and ".join(rule.premise),
            "counterexamples": "; ".join(rule.counterexamples),
        }
        table.append([*(rule.model_dump() | lists).values()])
    return table
