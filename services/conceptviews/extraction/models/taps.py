"""Where a view is taken: at the last linear map, at a named layer, or as late as can be.

The map is found by walking back from the output. Working on the graph of operations, and not on
layers, makes nesting, subclassing, dropout and a separate softmax all look the same.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from conceptviews.extraction.models.graph import ARITHMETIC, Graph, Operation
from conceptviews.extraction.results import ExtractionSummary, LastMap
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Notice, some_of

_LINKS = ("softmax", "log-softmax", "sigmoid")
_RESHAPING = ("rearrange", "average", "maximum", "join")
T = TypeVar("T")
_PASSING = ("rearrange", "average", "softmax", "log-softmax", "sigmoid")


@dataclass(frozen=True)
class Head:
    """The tensor `output` is `last_map.output` of `x @ weights.T + bias`, for node's input x."""

    node: Operation
    output: str
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]
    last_map: LastMap

    @cached_property
    def largest_weights(self) -> NDArray[np.float64]:
        """Each feature's, in size. NaN if the head holds any."""
        return np.abs(self.weights).max(axis=0).astype(np.float64) + 0 * self.bias.sum()


def _find_head(graph: Graph, name: str, layer: str | None) -> Head | None:
    """None if no linear map decides the model's predictions."""
    heads = [head for each in graph.outputs if (head := _head_behind(graph, each, each, True))]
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
    return _head_behind(graph, node.inputs[0], output) if node and node.role == "choose" else None


def _head_at(graph: Graph, node: Operation) -> Head | None:
    """A named layer whose result the model treats in a way that we do not follow."""
    after = [each for each in graph.consumers[node.tensor] if _operand(graph, each)]
    end = after[0].tensor if after and after[0].role == "add" else node.tensor
    reached = graph.downstream(end)
    outputs = [output for output in graph.outputs if output in reached]
    return _head_behind(graph, end, outputs[0]) if outputs else None


def _head_behind(graph: Graph, tensor: str, output: str, followed: bool = False) -> Head | None:
    """Follow `tensor` back to a linear layer. On the way, logits = scale * tensor + shift.

    Unless it is `followed` from `output` itself, we do not know what the model makes of it.
    """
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
    link = link if followed else "other"
    return Head(
        node,
        output,
        (scale[:, None] * weights).astype(np.float32, order="C"),
        np.broadcast_to(scale * bias + shift, len(weights)).astype(np.float32),
        LastMap(layer=graph.layer_name(node), activation=_activation(graph, node), output=link),
    )


def _operand(graph: Graph, node: Operation) -> str | None:
    """The constant c of x + c, c + x, x - c, x * c, c * x or x / c."""
    if node.role not in ARITHMETIC or len(node.inputs) != 2:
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
    return None if node.role in (*ARITHMETIC, "quantise") else node.role


@dataclass(frozen=True)
class Tap:
    """The tensor `source` gives a view's activations, and `output` is the model's answer."""

    source: str
    output: str
    described: ExtractionSummary
    head: Head | None = None
    entered: Operation | None = None
    """The linear layer that `source` enters, unless the user named a layer."""
    ends_in_sigmoid: bool = False
    is_probability: bool = False
    """Whether the answer runs from 0 to 1 by the way it is made, as a mean of sigmoids does."""

    def feature_axis(self, graph: Graph, shape: Sequence[int]) -> int:
        return (
            graph.axis_of(self.entered) if self.entered else graph.feature_axis(self.source, shape)
        )


def find_tap(graph: Graph, name: str, layer: str | None, at: str | None) -> Tap:
    head = _find_head(graph, name, layer)
    if head and len(head.weights) == 1 and head.last_map.output in ("softmax", "log-softmax"):
        raise BadInput(
            f"{name}: it ends in a softmax over one output, which is the same for every object; "
            "a binary classifier needs a sigmoid, or two outputs"
        )
    if head and not at:
        described = ExtractionSummary(last_map=head.last_map)
        return Tap(head.node.inputs[0], head.output, described, head, head.node)
    output = head.output if head else graph.outputs[0]
    ending = _ending(graph, output)
    sigmoid = any(node.role == "sigmoid" for node in ending)
    kind = sigmoid, np.allclose(graph.bounds(output), (0, 1), atol=1e-3)
    if at:
        source = layer_named(graph.named_tensors(), at, name)
        return Tap(source, output, ExtractionSummary(at=f"the output of {at}"), None, None, *kind)
    if not (layers := graph.layers_behind(output)):
        raise BadInput(
            f"{name}: it has no dense layer or convolution to take a view at; name one with --at"
        )
    source, where = _unquantised(graph, layers[0]), f"the input of {graph.layer_name(layers[0])}"
    message = (
        f"The model has no linear head: {_cause(graph, layers, source, ending)}. So its view has "
        f"no weights. It holds {where}, and the model's own scores."
    )
    described = ExtractionSummary(at=where, notices=[Notice(code="no_head", message=message)])
    return Tap(source, output, described, None, layers[0], *kind)


def layer_named(layers: Mapping[str, T], wanted: str, model: str) -> T:
    """By its whole path, or by the end of one where that is unambiguous."""
    found = [wanted] if wanted in layers else [n for n in layers if n.endswith(f"/{wanted}")]
    if len(found) == 1:
        return layers[found[0]]
    if found:
        raise BadInput(f"{model}: --at {wanted} could be any of {some_of(found)}")
    near = get_close_matches(wanted, layers, 5)
    hint = f"{'the nearest names' if near else 'its last'} are {some_of(near or [*layers][-8:])}"
    raise BadInput(f"{model}: it has no layer {wanted!r} for --at; {hint}")


def _ending(graph: Graph, output: str) -> list[Operation]:
    """The operations behind an output, back to the first that is no link, pooling or reshaping."""
    nodes = [graph.nodes[output]] if output in graph.nodes else []
    while nodes and nodes[-1].role in _PASSING and nodes[-1].inputs[0] in graph.nodes:
        nodes.append(graph.nodes[nodes[-1].inputs[0]])
    return nodes


def _unquantised(graph: Graph, layer: Operation) -> str:
    """A layer's input as it was before being scaled to whole numbers, perhaps object by object."""
    tensor, source = layer.inputs[0], layer.inputs[0]
    while node := graph.nodes.get(tensor):
        if node.role == "quantise":
            source = node.inputs[0]
            if node.operation == "Round" and source in graph.nodes:
                return graph.nodes[source].inputs[0]  # What was multiplied by its scale.
        elif node.operation not in ("Cast", "Identity", "Minimum", "Maximum"):
            break
        tensor = node.inputs[0]
    return source


def _cause(graph: Graph, layers: list[Operation], source: str, ending: list[Operation]) -> str:
    names = [graph.layer_name(layer) for layer in layers]
    if layers[0].role != "linear" or source != layers[0].inputs[0]:
        return f"its last layer, {names[0]}, is quantised"
    if len(layers) > 1:
        return f"it combines the outputs of {some_of(names, 4)}"
    if graph.is_linear_layer(ending[-1]):
        return f"its last layer, {names[0]}, is a convolution wider than 1 × 1"
    return f"its last layer, {names[0]}, is followed by {ending[-1].role or ending[-1].operation}"
