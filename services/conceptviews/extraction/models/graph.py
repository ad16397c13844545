"""A model as a graph of operations, in words that TensorFlow, ONNX and PyTorch share."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

# PyTorch's names are the ones in lower case.
_OPERATIONS = {
    "linear": "MatMul BatchMatMulV2 BatchMatMulV3 Gemm Conv2D Conv "
    "linear matmul mm addmm conv1d conv2d conv3d",
    "quantised linear": "MatMulInteger ConvInteger QLinearMatMul QLinearConv linear_dynamic",
    "quantise": "Round ClipByValue DynamicQuantizeLinear QuantizeLinear DequantizeLinear",
    "add": "Add AddV2 BiasAdd add",
    "subtract": "Sub sub",
    "multiply": "Mul mul",
    "divide": "RealDiv Div div truediv",
    "rearrange": "Identity IdentityN Cast Reshape Flatten Squeeze Unsqueeze ExpandDims Transpose "
    "Dropout StopGradient EnsureShape view reshape flatten squeeze unsqueeze permute transpose "
    "contiguous clone detach to float dropout dropout2d",
    "average": "Mean ReduceMean GlobalAveragePool AvgPool AveragePool "
    "mean avg_pool1d avg_pool2d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d",
    "maximum": "Max ReduceMax GlobalMaxPool MaxPool amax max_pool2d adaptive_max_pool2d",
    "join": "ConcatV2 Concat cat",
    "choose": "ArgMax argmax",
    "softmax": "Softmax softmax",
    "log-softmax": "LogSoftmax log_softmax",
    "sigmoid": "Sigmoid sigmoid",
    "relu": "Relu relu",
    "relu6": "Relu6 relu6",
    "leaky relu": "LeakyRelu leaky_relu",
    "elu": "Elu elu",
    "selu": "Selu selu",
    "gelu": "Gelu gelu",
    "swish": "silu",
    "tanh": "Tanh tanh",
    "softplus": "Softplus softplus",
    "hard swish": "HardSwish hardswish",
}
_ROLES = {operation: role for role, names in _OPERATIONS.items() for operation in names.split()}
# Each value that these give is, or lies among, the values of their first input or of any.
_SELECTING = "getitem select clamp clip Clip ClipByValue Minimum Maximum Gather Slice StridedSlice"
_STACKING = ("stack", "Pack")
ARITHMETIC = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide}


@dataclass(frozen=True)
class Operation:
    """The operation that makes one tensor."""

    tensor: str
    operation: str
    inputs: tuple[str, ...]

    @property
    def role(self) -> str | None:
        return _ROLES.get(self.operation)


class Graph(ABC):
    convolution_axis = 1

    def __init__(self, nodes: Iterable[Operation], source: str, outputs: Sequence[str]) -> None:
        self.nodes: Mapping[str, Operation] = {node.tensor: node for node in nodes}
        self.outputs = outputs
        self.consumers: dict[str, list[Operation]] = defaultdict(list)
        for node in self.nodes.values():
            for tensor in node.inputs:
                self.consumers[tensor].append(node)
        self.varying = self.downstream(source)

    def downstream(self, tensor: str) -> set[str]:
        """The tensors that depend on this one, itself included."""
        found, waiting = {tensor}, [tensor]
        while waiting:
            new = {node.tensor for node in self.consumers[waiting.pop()]} - found
            found |= new
            waiting += new
        return found

    def is_linear_layer(self, node: Operation) -> bool:
        return (
            node.role in ("linear", "quantised linear")
            and node.inputs[0] in self.varying
            # A quantised layer also takes the range of its input.
            and self.varying.isdisjoint(node.inputs[1 : None if node.role == "linear" else 2])
        )

    def layers_behind(self, tensor: str) -> list[Operation]:
        """The linear layers that reach a tensor through no other one, the nearest first."""
        seen, waiting, layers = {tensor}, [tensor], []
        for each in waiting:
            if (node := self.nodes.get(each)) and self.is_linear_layer(node):
                layers.append(node)
            elif node:
                new = [one for one in dict.fromkeys(node.inputs) if one not in seen]
                seen.update(new)
                waiting += filter(self.varying.__contains__, new)
        return layers

    def bounds(self, tensor: str) -> np.ndarray:
        """The least and most that a tensor made of probabilities can be. NaN for any other."""
        if tensor not in self.varying:
            return np.quantile(self.constant(tensor).astype(float), (0, 1))
        if not (node := self.nodes.get(tensor)) or node.role in ("sigmoid", "softmax"):
            return np.array((0, 1) if node else (np.nan, np.nan))
        ends = np.array(np.nan)
        if (combine := ARITHMETIC.get(node.role or "")) and len(node.inputs) == 2:
            if not np.isnan(first := self.bounds(node.inputs[0])).any():
                with np.errstate(all="ignore"):
                    ends = combine.outer(first, self.bounds(node.inputs[1]))
        elif node.operation == "rsub":
            ends = np.subtract.outer(*map(self.bounds, node.inputs[::-1]))
        elif node.role == "join" or node.operation in _STACKING:
            ends = np.array([self.bounds(each) for each in node.inputs if each in self.varying])
        elif (
            node.role in ("rearrange", "average", "maximum") or node.operation in _SELECTING.split()
        ):
            ends = self.bounds(node.inputs[0])
        return np.array([ends.min(), ends.max()])

    def feature_axis(self, tensor: str, shape: Sequence[int | None]) -> int:
        """The axis of a tensor that counts features, and neither objects nor positions.

        It is as long as the layer before it is wide, whichever way the axes were turned since.
        """
        if not (layers := self.layers_behind(tensor)):
            return self.convolution_axis if len(shape) > 3 else -1
        usual, width = self.axis_of(layers[0]), self.width(layers[0])
        return next((axis for axis in (usual, 1, -1) if shape[axis] == width), usual)

    def axis_of(self, layer: Operation) -> int:
        """Where the features lie in a linear layer's input and output."""
        return self.convolution_axis if "conv" in layer.operation.lower() else -1

    @abstractmethod
    def shape(self, tensor: str) -> Sequence[int | None]:
        """None is a size that is not known. A tensor whose rank is not known has no sizes."""

    @abstractmethod
    def width(self, layer: Operation) -> int | None:
        """How many features a linear layer gives."""

    @abstractmethod
    def named_tensors(self) -> Mapping[str, str]:
        """The tensors that a user can ask for, by name, in the order of the computation."""

    @abstractmethod
    def constant(self, tensor: str) -> np.ndarray:
        """The value of a tensor that does not depend on the model's input."""

    @abstractmethod
    def affine_map(self, node: Operation) -> tuple[np.ndarray, np.ndarray | float] | None:
        """A linear layer's weights (outputs × inputs) and bias. None for a wide convolution."""

    @abstractmethod
    def layer_name(self, node: Operation) -> str:
        """The name by which the model's author knows a linear layer."""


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
