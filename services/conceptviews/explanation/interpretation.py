"""The symbolic interpretation (Definition 3 of Hirth and Hanika).

It is the context in which a neuron has an attribute when their sets of classes are similar.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from conceptviews.explanation.attributes import Attribute
from conceptviews.explanation.rules import FoundRule


def similar_by_jaccard(
    class_view: NDArray[np.uint8], attributes: Sequence[Attribute], threshold: float
) -> NDArray[np.bool_]:
    """Neurons × attributes: |N ∩ A| / |N ∪ A| > threshold, among the classes where A is known."""
    neurons = (class_view.T > 0).astype(np.float64)
    has = np.array([attribute.has for attribute in attributes]).T
    lacks = np.array([attribute.lacks for attribute in attributes]).T
    return (neurons @ has) / (neurons @ lacks + has.sum(axis=0)) > threshold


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
