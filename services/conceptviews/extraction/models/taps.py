"""Where a view is taken: at a linear head, at a layer that the user names, or as late as can be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TypeVar

from conceptviews.extraction.models.graph import Graph, Operation
from conceptviews.extraction.models.last_map import Head, find_head
from conceptviews.extraction.results import ExtractionSummary
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Notice, some_of

T = TypeVar("T")
_PASSING = ("rearrange", "average", "softmax", "log-softmax", "sigmoid")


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

    def feature_axis(self, graph: Graph, shape: Sequence[int]) -> int:
        return (
            graph.axis_of(self.entered) if self.entered else graph.feature_axis(self.source, shape)
        )


def find_tap(graph: Graph, name: str, layer: str | None, at: str | None) -> Tap:
    head = find_head(graph, name, layer)
    if head and not at:
        return Tap(
            head.source, head.output, ExtractionSummary(last_map=head.last_map), head, head.node
        )
    output = head.output if head else graph.outputs[0]
    ending = _ending(graph, output)
    sigmoid = any(node.role == "sigmoid" for node in ending)
    if at:
        source = layer_named(graph.named_tensors(), at, name)
        return Tap(source, output, ExtractionSummary(at=f"the output of {at}"), None, None, sigmoid)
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
    return Tap(source, output, described, None, layers[0], sigmoid)


def layer_named(layers: Mapping[str, T], wanted: str, model: str) -> T:
    """By its whole path, or by the end of one where that is unambiguous."""
    found = [wanted] if wanted in layers else [n for n in layers if n.endswith(f"/{wanted}")]
    if len(found) == 1:
        return layers[found[0]]
    if found:
        raise BadInput(f"{model}: --at {wanted} could be any of {some_of(found)}")
    near = get_close_matches(wanted, layers, 5)
    hint = (
        f"the nearest names are {some_of(near)}"
        if near
        else f"its last are {some_of([*layers][-8:])}"
    )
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
