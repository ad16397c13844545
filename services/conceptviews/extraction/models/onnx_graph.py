"""Running an ONNX model in ONNX Runtime, with its head's input as one more output."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from conceptviews.extraction.models.graph import FeatureMap, Graph, Operation, last_pooling
from conceptviews.extraction.models.network import LoadOptions, Network, padded_runs
from conceptviews.extraction.models.taps import find_tap
from conceptviews_shared.errors import BadInput

# Other domains have operations that load files and libraries.
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_GPU, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


def read_onnx(file: Path, folder: Path | None, options: LoadOptions) -> Any:
    """The model with all its weights inside, so that running it opens no file."""
    model = onnx.load_model_from_string(file.read_bytes())
    local = {(function.domain, function.name) for function in model.functions}
    beside = {each.name for each in folder.iterdir()} if folder else set()
    for part in _parts(model):
        if isinstance(part, onnx.NodeProto) and part.domain not in _STANDARD_DOMAINS:
            if (part.domain, part.op_type) not in local or part.domain.startswith("com.microsoft"):
                options.refuse_untrusted(f"it uses the operation {part.domain}.{part.op_type}")
        elif isinstance(part, onnx.TensorProto) and part.data_location == part.EXTERNAL:
            location = onnx.external_data_helper.ExternalDataInfo(part).location
            if location not in beside:
                raise BadInput(
                    f"{options.name}: its weights are in another file, {location!r}. "
                    "Put that file beside the model, or give a zip file of both"
                )
            onnx.external_data_helper.load_external_data_for_tensor(part, str(folder))
            part.data_location = part.DEFAULT
            part.ClearField("external_data")
    return model


def _parts(message: Any) -> Iterator[Any]:
    """Every message at any depth: tensors hide in attributes, subgraphs and functions."""
    yield message
    if not isinstance(message, onnx.TensorProto):
        for field, value in message.ListFields():
            if field.message_type:
                for child in value if field.is_repeated else [value]:
                    yield from _parts(child)


def onnx_network(model: Any, options: LoadOptions) -> Network:
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in constants]
    options.require_one_input(len(inputs))
    source, tensor_type = inputs[0].name, inputs[0].type.tensor_type
    graph = _OnnxGraph(model, source)
    tap = find_tap(graph, options.name, options.layer, options.at)
    options.refuse_other_precision()
    batch_size, *shape = (max(size.dim_value, 0) or None for size in tensor_type.shape.dim)
    if len(shape) == 3 and not any(shape) and (channels := graph.channels()):
        shape[channels[0]] = channels[1]
    wanted = list(dict.fromkeys([tap.source, tap.output]))
    session = _session(model, wanted, options.settings.threads, _providers(options))
    if options.device not in (None, "auto", "cpu") and _GPU not in session.get_providers():
        raise BadInput(f"--device {options.device}: ONNX Runtime cannot start on that GPU")
    feature_axis = cache(partial(tap.feature_axis, graph))

    def forward(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        results = session.run(wanted, {source: batch})
        values = np.moveaxis(results[0], feature_axis(results[0].shape), -1)
        return values, np.asarray(results[-1])

    @cache
    def halves() -> tuple[str, Any, Any] | None:
        if not (found := last_pooling(graph, tap.source)):
            return None
        inside, threads = found[1], options.settings.threads
        before = _session(graph.part(inside, source), [inside], threads, _providers(options))
        after = _session(graph.part(tap.source, inside), [tap.source], threads, [_CPU])
        return inside, before, after

    def feature_map(batch: np.ndarray) -> FeatureMap | None:
        if not (found := halves()):
            return None
        inside, before, after = found
        values = before.run(None, {source: batch})[0]
        axis = graph.feature_axis(inside, values.shape)

        def finish(maps: np.ndarray) -> np.ndarray:
            runs = padded_runs(np.moveaxis(maps, -1, axis), batch_size)
            return np.concatenate([after.run(None, {inside: run})[0] for run in runs])[: len(maps)]

        return FeatureMap(np.moveaxis(values, axis, -1)[0], finish)

    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor_type.elem_type))
    return Network(
        options.name, tuple(shape), dtype, tap, forward, batch_size, feature_map=feature_map
    )


def _providers(options: LoadOptions) -> list[Any]:
    kind, _, number = (options.device or "auto").partition(":")
    has_gpu = _GPU in onnxruntime.get_available_providers()
    if kind == "cpu" or (kind == "auto" and not has_gpu):
        return [_CPU]
    if kind not in ("auto", "cuda") or not has_gpu:
        raise BadInput(
            f"--device {options.device}: ONNX Runtime has no such device here. "
            "For cuda, install onnxruntime-gpu in place of onnxruntime"
        )
    onnxruntime.preload_dlls()  # CUDA's libraries as pip installs them, which are on no path.
    # TensorFloat-32 keeps three digits, and views would depend on the worker's GPU.
    return [(_GPU, {"device_id": int(number or 0), "use_tf32": 0}), _CPU]


def _session(model: Any, outputs: Sequence[str], threads: int, providers: list[Any]) -> Any:
    model.graph.ClearField("output")
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    setup = onnxruntime.SessionOptions()
    setup.intra_op_num_threads, setup.log_severity_level = threads, 3
    # Threads that spin between batches would take the cores from the decoders.
    setup.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model.SerializeToString(), setup, providers)


class _OnnxGraph(Graph):
    def __init__(self, model: Any, source: str) -> None:
        self._model = model
        self._makers = {tensor: node for node in model.graph.node for tensor in node.output}
        self._initializers = {tensor.name: tensor for tensor in model.graph.initializer}
        nodes = (
            Operation(tensor, node.op_type, tuple(filter(None, node.input)))
            for tensor, node in self._makers.items()
        )
        super().__init__(nodes, source, [output.name for output in model.graph.output])

    def constant(self, tensor: str) -> np.ndarray:
        if tensor in self._initializers:
            return onnx.numpy_helper.to_array(self._initializers[tensor])
        return _session(self.part(tensor), [tensor], 1, [_CPU]).run(None, {})[0]

    def part(self, tensor: str, start: str | None = None) -> Any:
        """The model that makes a tensor from `start`, or from constants alone."""
        needed, nodes = {tensor}, []
        for node in reversed(self._model.graph.node):
            if start not in node.output and not needed.isdisjoint(node.output):
                needed.update(node.input)
                nodes.append(node)
        values = [value for name, value in self._initializers.items() if name in needed]
        inputs = [onnx.ValueInfoProto(name=start, type=self._types[start])] if start else []
        return onnx.helper.make_model(
            onnx.helper.make_graph(nodes[::-1], "part", inputs, [], values),
            functions=self._model.functions,
            opset_imports=self._model.opset_import,
            ir_version=max(4, self._model.ir_version),
        )

    @cached_property
    def _types(self) -> dict[str, Any]:
        graph = onnx.shape_inference.infer_shapes(self._model, data_prop=True).graph
        values = (*graph.output, *graph.value_info, *graph.input)
        return {each.name: deepcopy(each.type) for each in values}  # Copies let the weights go.

    def shape(self, tensor: str) -> Sequence[int | None]:
        sizes = self._types[tensor].tensor_type.shape.dim if tensor in self._types else ()
        return [size.dim_value or None for size in sizes]

    def _attributes(self, node: Operation) -> dict[str, Any]:
        attributes = self._makers[node.tensor].attribute
        return {each.name: onnx.helper.get_attribute_value(each) for each in attributes}

    def channels(self) -> tuple[int, int] | None:
        """The axis and number of an image's channels, as the first convolution shows them."""
        turned = False
        for node in self.nodes.values():
            if node.tensor in self.varying:
                turned ^= node.operation == "Transpose"
                if node.operation == "Conv":
                    groups = self._attributes(node).get("group", 1)
                    return -turned, groups * self.constant(node.inputs[1]).shape[1]
        return None

    def width(self, layer: Operation) -> int | None:
        if layer.role != "linear":
            return None
        outputs_first = layer.operation == "Conv" or self._attributes(layer).get("transB")
        return self.constant(layer.inputs[1]).shape[0 if outputs_first else -1]

    def named_tensors(self) -> dict[str, str]:
        """By their own names, and by those of the nodes that make them."""
        made = ((tensor, node) for tensor, node in self._makers.items() if tensor in self.varying)
        return {name: tensor for tensor, node in made for name in (node.name, tensor) if name}

    def affine_map(self, node: Operation) -> tuple[np.ndarray, np.ndarray | float] | None:
        attributes = self._attributes(node)
        kernel = self.constant(node.inputs[1])
        if kernel.ndim < 2 or kernel.size != np.prod(kernel.shape[:2]):
            return None
        kernel = kernel.reshape(kernel.shape[:2])
        weights = kernel if node.operation == "Conv" or attributes.get("transB") else kernel.T
        bias = self.constant(node.inputs[2]).ravel() if len(node.inputs) > 2 else 0.0
        return attributes.get("alpha", 1) * weights, attributes.get("beta", 1) * bias

    def layer_name(self, node: Operation) -> str:
        return self._makers[node.tensor].name or node.tensor
