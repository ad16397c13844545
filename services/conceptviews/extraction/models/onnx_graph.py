"""Running an ONNX model in ONNX Runtime, with its head's input as one more output."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from conceptviews.extraction.models.graph import Graph, Node
from conceptviews.extraction.models.last_map import find_head
from conceptviews.extraction.models.network import Network, Request
from conceptviews_shared.errors import BadInput

# Other domains have operations that load files and libraries.
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")


def read_onnx(file: Path, folder: Path | None, request: Request) -> Any:
    """The model with all its weights inside, so that running it opens no file."""
    model = onnx.load_model_from_string(file.read_bytes())
    local = {(function.domain, function.name) for function in model.functions}
    beside = {each.name for each in folder.iterdir()} if folder else set()
    for part in _parts(model):
        if isinstance(part, onnx.NodeProto) and part.domain not in _STANDARD_DOMAINS:
            if (part.domain, part.op_type) not in local or part.domain.startswith("com.microsoft"):
                request.refuse_untrusted(f"it uses the operation {part.domain}.{part.op_type}")
        elif isinstance(part, onnx.TensorProto) and part.data_location == part.EXTERNAL:
            location = onnx.external_data_helper.ExternalDataInfo(part).location
            if location not in beside:
                raise BadInput(
                    f"{request.name}: its weights are in another file, {location!r}. "
                    "Give a folder that holds just the model and that file"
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


def onnx_network(model: Any, request: Request) -> Network:
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in constants]
    if len(inputs) != 1:
        raise BadInput(f"{request.name}: it has {len(inputs)} inputs, and data can feed only one")
    source, tensor_type = inputs[0].name, inputs[0].type.tensor_type
    graph = _OnnxGraph(model, source)
    head = find_head(graph, request.name, request.layer)
    session = _session(model, [head.source, head.output], request.settings.threads)
    channel_axis = 1 if head.node.operation == "Conv" else -1

    def forward(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        activations, output = session.run([head.source, head.output], {source: batch})
        activations = np.moveaxis(activations, channel_axis, -1)
        return activations.reshape(len(batch), -1, activations.shape[-1]), np.asarray(output)

    batch_size, *shape = (max(size.dim_value, 0) or None for size in tensor_type.shape.dim)
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor_type.elem_type))
    return Network(request.name, tuple(shape), dtype, head, forward, batch_size)


def _session(model: Any, outputs: Sequence[str], threads: int) -> Any:
    model.graph.ClearField("output")
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    # Threads that spin between batches would take the cores from the decoders.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [each for each in _PROVIDERS if each in onnxruntime.get_available_providers()]
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers)


class _OnnxGraph(Graph):
    def __init__(self, model: Any, source: str) -> None:
        self._model = model
        self._makers = {tensor: node for node in model.graph.node for tensor in node.output}
        self._initializers = {tensor.name: tensor for tensor in model.graph.initializer}
        nodes = (
            Node(tensor, node.op_type, tuple(filter(None, node.input)))
            for tensor, node in self._makers.items()
        )
        super().__init__(nodes, source, [output.name for output in model.graph.output])

    def constant(self, tensor: str) -> np.ndarray:
        if tensor in self._initializers:
            return onnx.numpy_helper.to_array(self._initializers[tensor])
        needed, nodes = {tensor}, []
        for node in reversed(self._model.graph.node):
            if not needed.isdisjoint(node.output):
                needed.update(node.input)
                nodes.append(node)
        values = [value for name, value in self._initializers.items() if name in needed]
        part = onnx.helper.make_model(
            onnx.helper.make_graph(nodes[::-1], "constant", [], [], values),
            opset_imports=self._model.opset_import,
            ir_version=max(4, self._model.ir_version),
        )
        return _session(part, [tensor], 1).run(None, {})[0]

    def affine_map(self, node: Node) -> tuple[np.ndarray, np.ndarray | float] | None:
        attributes = {
            attribute.name: onnx.helper.get_attribute_value(attribute)
            for attribute in self._makers[node.tensor].attribute
        }
        kernel = self.constant(node.inputs[1])
        if kernel.ndim < 2 or kernel.size != np.prod(kernel.shape[:2]):
            return None
        kernel = kernel.reshape(kernel.shape[:2])
        weights = kernel if node.operation == "Conv" or attributes.get("transB") else kernel.T
        bias = self.constant(node.inputs[2]).ravel() if len(node.inputs) > 2 else 0.0
        return attributes.get("alpha", 1) * weights, attributes.get("beta", 1) * bias

    def layer_name(self, node: Node) -> str:
        return self._makers[node.tensor].name or node.tensor
