"""Running a TensorFlow function as a frozen graph, which is also faster than Keras's `predict`."""

from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from conceptviews.extraction.models.graph import Graph, Node
from conceptviews.extraction.models.last_map import find_head
from conceptviews.extraction.models.network import Network, Request, blamed_on
from conceptviews_shared.errors import BadInput

# TensorFloat-32 keeps three digits, and views would depend on the worker's GPU.
tf.config.experimental.enable_tensor_float_32_execution(False)
for _gpu in tf.config.list_physical_devices("GPU"):
    with suppress(RuntimeError):  # Too late if this process has already trained a model.
        tf.config.experimental.set_memory_growth(_gpu, True)


def keras_network(model: Any, request: Request) -> Network:
    inputs = getattr(model, "inputs", None)
    if not inputs:
        raise BadInput(f"{request.name}: it was saved before it was built, so it has no weights")
    if len(inputs) != 1:
        raise BadInput(f"{request.name}: it has {len(inputs)} inputs, and data can feed only one")
    spec = tf.TensorSpec(inputs[0].shape, inputs[0].dtype)
    with blamed_on(request.name, "TensorFlow cannot trace it"):
        call = tf.function(lambda objects: model(objects, training=False), autograph=False)
        return function_network(call.get_concrete_function(spec), request)


def function_network(function: Any, request: Request) -> Network:
    graph = _FrozenGraph(function)
    source = graph.frozen.inputs[0]
    if source.shape.rank is None or not source.dtype.is_numeric:
        raise BadInput(f"{request.name}: its input is not an array of numbers with a known rank")
    head = find_head(graph, request.name, request.layer)
    run = graph.frozen.prune(source, [head.source, head.output])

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
    def __init__(self, function: Any) -> None:
        self.frozen = convert_variables_to_constants_v2(function, lower_control_flow=False)
        # Freezing turns each variable's placeholder into a constant of the same name.
        names = {id(variable.handle): variable.name for variable in function.variables}
        self._variables = {
            inner.name: names[id(outer)]
            for outer, inner in function.graph.captures
            if id(outer) in names
        }
        nodes = (
            Node(tensor.name, operation.type, _inputs_of(tensor))
            for operation in self.frozen.graph.get_operations()
            for tensor in operation.outputs
        )
        outputs = [tensor.name for tensor in self.frozen.outputs]
        super().__init__(nodes, self.frozen.inputs[0].name, outputs)

    def constant(self, tensor: str) -> np.ndarray:
        value = tf.get_static_value(self.frozen.graph.get_tensor_by_name(tensor))
        return np.asarray(self.frozen.prune([], tensor)() if value is None else value)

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
        while kernel not in self._variables and self.nodes[kernel].inputs:
            kernel = self.nodes[kernel].inputs[0]
        path = PurePosixPath(self._variables.get(kernel, node.tensor))
        return path.parent.name or path.name.partition(":")[0]


def _inputs_of(tensor: Any) -> tuple[str, ...]:
    inputs = tuple(each.name for each in tensor.op.inputs)
    return (inputs[tensor.value_index],) if tensor.op.type == "IdentityN" else inputs
