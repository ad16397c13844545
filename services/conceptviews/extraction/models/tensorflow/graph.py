"""Running a TensorFlow function as a frozen graph, which is also faster than Keras's `predict`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import accumulate
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import convert_to_constants as converter

from conceptviews.extraction.models.graph import FeatureMap, Graph, Operation, last_pooling
from conceptviews.extraction.models.network import LoadOptions, Network, padded_runs
from conceptviews.extraction.models.taps import find_tap
from conceptviews_shared.errors import BadInput

# TensorFloat-32 keeps three digits, and views would depend on the worker's GPU.
tf.config.experimental.enable_tensor_float_32_execution(False)
for _gpu in tf.config.list_physical_devices("GPU"):
    with suppress(RuntimeError):  # Too late if this process has already trained a model.
        tf.config.experimental.set_memory_growth(_gpu, True)
CONSTANT_BYTES = 48 * 2**20


def function_network(function: Any, options: LoadOptions, *, marked: bool = False) -> Network:
    """If `marked`, the function's last output is not the model's, but the one that `at` names."""
    options.refuse_other_precision()
    device = _device(options)
    graph = _FrozenGraph(function, options.name, options.at if marked else None)
    source = graph.input
    if source.shape.rank is None or not source.dtype.is_numeric:
        raise BadInput(
            f"{options.name}: its input is not an array of numbers with a known rank. If it takes "
            "texts, vectorise them yourself, and give the layers after that as the model"
        )
    tap = find_tap(graph, options.name, options.layer, options.at)
    run = graph.part([source], [tap.source, tap.output])

    def forward(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with tf.device(device):
            values, output = run(tf.convert_to_tensor(batch))
        return values.numpy(), output.numpy()

    @cache
    def halves() -> tuple[Any, Any] | None:
        if not (found := last_pooling(graph, tap.source)):
            return None
        inside = graph.tensor(found[1])
        return graph.part([source], [inside.name]), graph.part([inside], [tap.source])

    def run_half(half: Any, batch: np.ndarray) -> np.ndarray:
        with tf.device(device):
            parts = [half(tf.constant(part))[0] for part in padded_runs(batch, source.shape[0])]
        return np.concatenate(parts)[: len(batch)]

    def feature_map(batch: np.ndarray) -> FeatureMap | None:
        both = halves()
        return both and FeatureMap(run_half(both[0], batch)[0], partial(run_half, both[1]))

    return Network(
        options.name,
        tuple(source.shape[1:]),
        np.dtype(source.dtype.as_numpy_dtype),
        tap,
        forward,
        batch_size=source.shape[0],
        feature_map=feature_map,
    )


def _device(options: LoadOptions) -> str | None:
    """None leaves it to TensorFlow, which takes a GPU where there is one."""
    if options.device in (None, "auto"):
        return None
    kind, _, number = str(options.device).partition(":")
    kind = "CPU" if kind == "cpu" else "GPU"
    if int(number or 0) >= len(tf.config.list_physical_devices(kind)):
        raise BadInput(f"--device {options.device}: TensorFlow sees no such device here")
    return f"/{kind}:{number or 0}"


class _FrozenGraph(Graph):
    """A function as one flat graph, with its smaller variables as constants.

    Constants let TensorFlow fold batch normalisation into convolutions. But it holds some twenty
    copies of each, 8 GB for a ViT, so the large variables stay as they are. Its converter offers
    that choice only through private functions, which this class alone uses.
    """

    convolution_axis = -1

    def __init__(self, function: Any, name: str, marked: str | None) -> None:
        by_handle = {id(variable.handle): variable for variable in function.variables}
        self.variables = {
            inner.name: by_handle[id(outer)]
            for outer, inner in function.graph.captures
            if id(outer) in by_handle
        }
        """By the tensor that stands for each in the graph."""
        data = converter._FunctionConverterDataInEager(
            function,
            lower_control_flow=False,
            aggressive_inlining=False,
            variable_names_denylist={each.partition(":")[0] for each in self._large()},
        )
        if any(node.op.startswith("Assign") for node in data.graph_def.node):
            raise BadInput(
                f"{name}: it changes its own state as it predicts, so an object has no one view. "
                "Keras exports augmentation layers switched on: give the .keras file, or export "
                "keras.Model(x, model(x, training=False)) for x = keras.Input(SHAPE)"
            )
        self._function = converter._construct_concrete_function(
            function, *converter._replace_variables_by_constants(data)
        )
        self.tensor = self._function.graph.get_tensor_by_name
        self.input, *self._kept = self._function.inputs
        outputs = [tensor.name for tensor in self._function.outputs]
        self._marked = {marked: outputs.pop()} if marked else {}
        nodes = (
            Operation(tensor.name, operation.type, _inputs_of(tensor))
            for operation in self._function.graph.get_operations()
            for tensor in operation.outputs
        )
        super().__init__(nodes, self.input.name, outputs)

    def _large(self) -> list[str]:
        sizes = {name: v.shape.num_elements() * v.dtype.size for name, v in self.variables.items()}
        names = sorted(sizes, key=sizes.__getitem__)
        totals = accumulate(sizes[name] for name in names)
        return [name for name, total in zip(names, totals, strict=True) if total > CONSTANT_BYTES]

    def part(self, inputs: Sequence[Any], outputs: Sequence[str]) -> Callable[..., Any]:
        """The function from these tensors to those."""
        pruned = self._function.prune([*inputs, *self._kept], list(outputs))
        variables = [self.variables[tensor.name] for tensor in self._kept]
        return lambda *values: pruned(*values, *(variable.handle for variable in variables))

    def shape(self, tensor: str) -> Sequence[int | None]:
        shape = self.tensor(tensor).shape
        return shape.as_list() if shape.rank else ()

    def width(self, layer: Operation) -> int | None:
        return self.tensor(layer.tensor).shape[-1]

    def named_tensors(self) -> dict[str, str]:
        """A SavedModel knows no layers, but names each operation after the one that made it."""
        # An operation's further outputs are only for its gradient.
        made = (each for each in self.nodes if each in self.varying and each.endswith(":0"))
        scopes = {PurePosixPath(each).parent.name: each for each in made}
        return self._marked or {scope: tensor for scope, tensor in scopes.items() if scope}

    def constant(self, tensor: str) -> np.ndarray:
        value = tf.get_static_value(self.tensor(tensor))
        return np.asarray(self.part([], [tensor])()[0] if value is None else value)

    def affine_map(self, node: Operation) -> tuple[np.ndarray, float] | None:
        kernel = self.constant(node.inputs[1])
        if kernel.size != np.prod(kernel.shape[-2:]):
            return None
        operation = self.tensor(node.tensor).op
        transposed = operation.type == "MatMul" and operation.get_attr("transpose_b")
        kernel = kernel.reshape(kernel.shape[-2:])
        return (kernel if transposed else kernel.T), 0.0

    def layer_name(self, node: Operation) -> str:
        kernel = node.inputs[1]
        while kernel not in self.variables and self.nodes[kernel].inputs:
            kernel = self.nodes[kernel].inputs[0]
        path = PurePosixPath(getattr(self.variables.get(kernel), "name", node.tensor))
        return path.parent.name or path.name.partition(":")[0]


def _inputs_of(tensor: Any) -> tuple[str, ...]:
    inputs = tuple(each.name for each in tensor.op.inputs)
    return (inputs[tensor.value_index],) if tensor.op.type == "IdentityN" else inputs
