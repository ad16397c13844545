"""Finding a model's last linear map by walking back from its output.

Working on the graph of operations, and not on layers, makes nesting, subclassing, dropout and a
separate softmax all look the same.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conceptviews.extraction.models.graph import Graph, Operation
from conceptviews.extraction.results import LastMap
from conceptviews_shared.errors import BadInput

_LINKS = ("softmax", "log-softmax", "sigmoid")
_ARITHMETIC = ("add", "subtract", "multiply", "divide")
_RESHAPING = ("rearrange", "average", "maximum", "join")


@dataclass(frozen=True)
class Head:
    """The tensor `output` is `last_map.output` of `source @ weights.T + bias`."""

    node: Operation
    output: str
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]
    last_map: LastMap

    @property
    def source(self) -> str:
        return self.node.inputs[0]

    @cached_property
    def weights_bound(self) -> float:
        """The longest row of the weights. NaN if the head holds any."""
        return float(np.linalg.norm(self.weights, axis=1).max() + 0 * self.bias.sum())


def find_head(graph: Graph, name: str, layer: str | None) -> Head | None:
    """None if no linear map decides the model's predictions."""
    head = _chosen_head(graph, name, layer)
    if head and len(head.weights) == 1 and head.last_map.output in ("softmax", "log-softmax"):
        raise BadInput(
            f"{name}: it ends in a softmax over one output, which is the same for every object; "
            "a binary classifier needs a sigmoid, or two outputs"
        )
    return head


def _chosen_head(graph: Graph, name: str, layer: str | None) -> Head | None:
    heads = [head for output in graph.outputs if (head := _head_behind(graph, output, output))]
    heads = heads or [head for output in graph.outputs if (head := _head_of_choice(graph, output))]
    choices = ", ".join(dict.fromkeys(head.last_map.layer for head in heads))
    if layer is None:
        if len({head.node for head in heads}) > 1:
            raise BadInput(f"{name}: it has several outputs; choose with --layer among {choices}")
        return heads[0] if heads else None
    named = [
        node
        for node in graph.nodes.values()
        if graph.is_linear_layer(node) and f"/{graph.layer_name(node)}".endswith(f"/{layer}")
    ]
    head = next((each for each in heads if each.node in named), None)
    if head := head or (_head_at(graph, named[-1]) if named else None):
        return head
    advice = f"--layer takes {choices}" if heads else "leave --layer out"
    raise BadInput(
        f"{name}: it has no linear layer {layer!r} that decides its predictions; {advice}. "
        "For the output of any layer, use --at"
    )


def _head_of_choice(graph: Graph, output: str) -> Head | None:
    """For a model that gives the number of a class, and no scores."""
    node = graph.nodes.get(output)
    while node and node.role == "rearrange":
        node = graph.nodes.get(node.inputs[0])
    head = _head_behind(graph, node.inputs[0], output) if node and node.role == "choose" else None
    return head and _unfollowed(head)


def _head_at(graph: Graph, node: Operation) -> Head | None:
    """A named layer whose result the model treats in a way that we do not follow."""
    after = [each for each in graph.consumers[node.tensor] if _operand(graph, each)]
    end = after[0].tensor if after and after[0].role == "add" else node.tensor
    reached = graph.downstream(end)
    outputs = [output for output in graph.outputs if output in reached]
    head = _head_behind(graph, end, outputs[0]) if outputs else None
    return head and _unfollowed(head)


def _unfollowed(head: Head) -> Head:
    return replace(head, last_map=head.last_map.model_copy(update={"output": "other"}))


def _head_behind(graph: Graph, tensor: str, output: str) -> Head | None:
    """Follow `tensor` back to a linear layer. On the way, logits = scale * tensor + shift."""
    link: Any = "logits"
    scale, shift, affine = np.ones(1), np.zeros(1), False
    while (node := graph.nodes.get(tensor)) and not graph.is_linear_layer(node):
        if node.role in _LINKS and link == "logits" and not affine:
            link, tensor = node.role, node.inputs[0]
        elif node.role in ("rearrange", "average"):  # An average commutes with a linear map.
            tensor = node.inputs[0]
        elif operand := _operand(graph, node):
            value, affine = graph.constant(operand).astype(np.float64).ravel(), True
            if len({len(value), len(scale), len(shift)} - {1}) > 1:
                return None
            if node.role in ("add", "subtract"):
                shift = shift + scale * (value if node.role == "add" else -value)
            else:
                scale = scale * (value if node.role == "multiply" else 1 / value)
            tensor = next(each for each in node.inputs if each != operand)
        else:
            return None
    if node is None or node.role != "linear" or (affine_map := graph.affine_map(node)) is None:
        return None
    weights, bias = affine_map
    if {len(scale), len(shift)} - {1, len(weights)}:
        return None
    return Head(
        node,
        output,
        (scale[:, None] * weights).astype(np.float32, order="C"),
        np.broadcast_to(scale * bias + shift, len(weights)).astype(np.float32),
        LastMap(layer=graph.layer_name(node), activation=_activation(graph, node), output=link),
    )


def _operand(graph: Graph, node: Operation) -> str | None:
    """The constant c of x + c, c + x, x - c, x * c, c * x or x / c."""
    if node.role not in _ARITHMETIC or len(node.inputs) != 2:
        return None
    first, second = (tensor in graph.varying for tensor in node.inputs)
    if first and not second:
        return node.inputs[1]
    return node.inputs[0] if second and not first and node.role in ("add", "multiply") else None


def _activation(graph: Graph, layer: Operation) -> str | None:
    """The function that made a layer's input, seen through pooling and by a first branch."""
    node = graph.nodes.get(layer.inputs[0])
    while node and (node.role in _RESHAPING or (node.role == "add" and _operand(graph, node))):
        node = graph.nodes.get(next((each for each in node.inputs if each in graph.varying), ""))
    if node is None:
        return None
    if node.role == "multiply":
        factors = [graph.nodes[each] for each in node.inputs if each in graph.nodes]
        terms = [graph.nodes[each] for f in factors for each in f.inputs if each in graph.nodes]
        if any(factor.role == "sigmoid" for factor in factors):
            return "swish"
        return "gelu" if any(each.operation.startswith("Erf") for each in factors + terms) else None
    return None if node.role in (*_ARITHMETIC, "quantise") else node.role
