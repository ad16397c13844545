"""The last tensor of a model that still has positions, from which heat maps are drawn."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from conceptviews.extraction.models.graph import Graph, Operation


@dataclass(frozen=True)
class FeatureMap:
    """Of one image."""

    values: np.ndarray
    """Rows × columns × channels, or tokens × channels."""
    finish: Callable[[np.ndarray], np.ndarray] | None = None
    """The model from there on: from a batch of such values to the tapped ones."""


def has_positions(graph: Graph, tensor: str) -> bool:
    return sum(size != 1 for size in graph.shape(tensor)[1:]) > 1


def last_pooling(graph: Graph, source: str) -> tuple[Operation, str] | None:
    """The operation before `source` in which positions end, and the tensor that it takes.

    None if several feature maps lead to `source`, or if it has positions itself.
    """
    if has_positions(graph, source):
        return None
    seen, waiting, ends = {source}, [source], {}
    for node in (graph.nodes[tensor] for tensor in waiting if tensor in graph.nodes):
        for tensor in filter(graph.varying.__contains__, node.inputs):
            if node.operation == "Shape" or tensor in seen:
                continue
            seen.add(tensor)
            if has_positions(graph, tensor):
                ends[tensor] = node
            else:
                waiting.append(tensor)
    return next((node, tensor) for tensor, node in ends.items()) if len(ends) == 1 else None
