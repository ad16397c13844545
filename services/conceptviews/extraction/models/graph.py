"""A model as a graph of operations, in words that TensorFlow and ONNX share."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

_OPERATIONS = {
    "linear": "MatMul BatchMatMulV2 Gemm Conv2D Conv",
    "add": "Add AddV2 BiasAdd",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "RealDiv Div",
    "rearrange": "Identity IdentityN Cast Reshape Flatten Squeeze Unsqueeze ExpandDims Transpose "
    "Dropout StopGradient EnsureShape",
    "average": "Mean ReduceMean GlobalAveragePool AvgPool AveragePool",
    "maximum": "Max ReduceMax GlobalMaxPool MaxPool",
    "join": "ConcatV2 Concat",
    "softmax": "Softmax",
    "log-softmax": "LogSoftmax",
    "sigmoid": "Sigmoid",
    "relu": "Relu",
    "relu6": "Relu6",
    "leaky relu": "LeakyRelu",
    "elu": "Elu",
    "selu": "Selu",
    "gelu": "Gelu",
    "tanh": "Tanh",
    "softplus": "Softplus",
    "hard swish": "HardSwish",
}
_ROLES = {operation: role for role, names in _OPERATIONS.items() for operation in names.split()}


@dataclass(frozen=True)
class Node:
    """The operation that makes one tensor."""

    tensor: str
    operation: str
    inputs: tuple[str, ...]

    @property
    def role(self) -> str | None:
        return _ROLES.get(self.operation)


class Graph(ABC):
    def __init__(self, nodes: Iterable[Node], source: str, outputs: Sequence[str]) -> None:
        self.nodes: Mapping[str, Node] = {node.tensor: node for node in nodes}
        self.outputs = outputs
        self.consumers: dict[str, list[Node]] = defaultdict(list)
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

    def is_linear_layer(self, node: Node) -> bool:
        return (
            node.role == "linear"
            and node.inputs[0] in self.varying
            and self.varying.isdisjoint(node.inputs[1:])
        )

    @abstractmethod
    def constant(self, tensor: str) -> np.ndarray:
        """The value of a tensor that does not depend on the model's input."""

    @abstractmethod
    def affine_map(self, node: Node) -> tuple[np.ndarray, np.ndarray | float] | None:
        """A linear layer's weights (outputs × inputs) and bias. None for a wide convolution."""

    @abstractmethod
    def layer_name(self, node: Node) -> str:
        """The name by which the model's author knows a linear layer."""
