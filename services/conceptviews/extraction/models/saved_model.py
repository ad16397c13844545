"""TensorFlow's SavedModel folder, from Keras 2, Keras 3's `export` or plain TensorFlow."""

import re
from pathlib import Path
from typing import Any

from conceptviews.extraction.models.network import Network, Request
from conceptviews.extraction.models.tensorflow_operations import only_computes
from conceptviews_shared.errors import BadInput

_PROGRAM = "saved_model.pb"
# Every file has these two functions, which only TensorFlow 1's loader needs.
_CHECKPOINTING = re.compile(r"__inference__traced_(save|restore)_\d+")


def recognises(path: Path) -> bool:
    return (path / _PROGRAM).is_file()


def load(folder: Path, request: Request) -> Network:
    import tensorflow as tf
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    from conceptviews.extraction.models.tensorflow_graph import function_network

    saved = SavedModel.FromString((folder / _PROGRAM).read_bytes())
    for meta_graph in saved.meta_graphs:
        _disarm(meta_graph, request)
        for node in meta_graph.object_graph_def.nodes:
            node.ClearField("slot_variables")  # Only Keras 2 can revive its optimisers.
    (folder / _PROGRAM).write_bytes(saved.SerializeToString())  # The folder is our own copy.
    model = tf.saved_model.load(str(folder))
    signatures = dict(model.signatures)
    if "serving_default" not in signatures and len(signatures) != 1:
        raise BadInput(f"{request.name}: it has no signature named serving_default")
    function = signatures.get("serving_default") or next(iter(signatures.values()))
    if (inputs := len(function.inputs) - len(function.captured_inputs)) != 1:
        raise BadInput(f"{request.name}: it has {inputs} inputs, and data can feed only one")
    return function_network(function, request)


def _disarm(meta_graph: Any, request: Request) -> None:
    """Remove the functions that save and restore, and refuse all others that are not numeric."""
    if not meta_graph.HasField("object_graph_def"):
        request.refuse_untrusted("it is a TensorFlow 1 model, whose loading runs its own graph")
        return
    functions = meta_graph.graph_def.library.function
    for place in reversed(range(len(functions))):
        if _CHECKPOINTING.fullmatch(functions[place].signature.name):
            del functions[place]
    for function in functions:
        for node in function.node_def:
            if not only_computes(node.op):
                request.refuse_untrusted(f"it uses the operation {node.op}")
