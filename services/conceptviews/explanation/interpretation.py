"""The symbolic interpretation (Definition 3 of Hirth and Hanika).

It is the context in which a neuron has an attribute when their sets of classes are similar.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from conceptviews.explanation.attributes import Attribute
from conceptviews.explanation.rule_results import Interpretation, Similarity
from conceptviews.explanation.rules import FoundRule
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.diagram import line_diagram
from conceptviews_shared.fca.effort import Effort, TooLarge

DRAWN_CONCEPTS = 40
_BUDGET = 2_000_000


def interpretations(
    class_view: NDArray[np.uint8],
    neurons: Sequence[str],
    attributes: Sequence[Attribute],
    rules: Sequence[FoundRule],
    jaccard: float,
) -> dict[Similarity, FormalContext]:
    if not attributes:
        return {}
    names = [attribute.name for attribute in attributes]
    return {
        "rule": FormalContext(neurons, names, linked_by_rule(rules, len(neurons), len(names))),
        "jaccard": FormalContext(neurons, names, overlaps(class_view, attributes) > jaccard),
    }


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
