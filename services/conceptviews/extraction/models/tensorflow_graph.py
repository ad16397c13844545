"""Running a TensorFlow function as a frozen graph, which is also faster than Keras's `predict`."""

from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import tensorflow as tf

from conceptviews.extraction.models.freezing import Frozen
from conceptviews.extraction.models.graph import Graph, Node
from conceptviews.extraction.models.last_map import find_head
from conceptviews.extraction.models.network import Network, Request
from conceptviews_shared.errors import BadInput

# TensorFloat-32 keeps three digits, and views would depend on the worker's GPU.
tf.config.experimental.enable_tensor_float_32_execution(False)
for _gpu in tf.config.list_physical_devices("GPU"):
    with suppress(RuntimeError):  # Too late if this process has already trained a model.
        tf.config.experimental.set_memory_growth(_gpu, True)


def function_network(function: Any, request: Request) -> Network:
    frozen = Frozen(function, request.name)
    source = frozen.input
    if source.shape.rank is None or not source.dtype.is_numeric:
        raise BadInput(f"{request.name}: its input is not an array of numbers with a known rank")
    head = find_head(_FrozenGraph(frozen), request.name, request.layer)
    run = frozen.part([source], [head.source, head.output])

    def forward(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        activations, output = (tensor.numpy() for tensor in run(tf.convert_to_tensor(batch)))
        return activations.reshape(len(batch), -1, activations.shape[-1]), output

    return Network(
        request.name,
        tuple(source.shape[1:]),
        np.dtype(source.dtype.as_numpy_dtype),
        head,
        forward,
        batch_size=source.shape[0],
    )


class _FrozenGraph(Graph):
    def __init__(self, frozen: Frozen) -> None:
        self.frozen = frozen
        nodes = (
            Node(tensor.name, operation.type, _inputs_of(tensor))
            for operation in self.frozen.graph.get_operations()
            for tensor in operation.outputs
        )
        super().__init__(nodes, frozen.input.name, frozen.outputs)

    def constant(self, tensor: str) -> np.ndarray:
        value = tf.get_static_value(self.frozen.graph.get_tensor_by_name(tensor))
        return np.asarray(self.frozen.part([], [tensor])()[0] if value is None else value)

    def affine_map(self, node: Node) -> tuple[np.ndarray, float] | None:
        kernel = self.constant(node.inputs[1])
        if kernel.size != np.prod(kernel.shape[-2:]):
            return None
        operation = self.frozen.graph.get_tensor_by_name(node.tensor).op
        transposed = operation.type == "MatMul" and operation.get_attr("transpose_b")
        kernel = kernel.reshape(kernel.shape[-2:])
        return (kernel if transposed else kernel.T), 0.0

    def layer_name(self, node: Node) -> str:
        kernel = node.inputs[1]
        while kernel not in self.frozen.variables and self.nodes[kernel].inputs:
            kernel = self.nodes[kernel].inputs[0]
        path = PurePosixPath(getattr(self.frozen.variables.get(kernel), "name", node.tensor))
        return path.parent.name or path.name.partition(":")[0]


def _inputs_of(tensor: Any) -> tuple[str, ...]:
    inputs = tuple(each.name for each in tensor.op.inputs)
    return (inputs[tensor.value_index],) if tensor.op.type == "IdentityN" else inputs
