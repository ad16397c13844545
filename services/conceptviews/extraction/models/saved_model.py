"""TensorFlow's SavedModel folder, from Keras 2, Keras 3's `export` or plain TensorFlow."""

from pathlib import Path

from conceptviews.extraction.models.network import Network, Request
from conceptviews.extraction.models.saved_model_safety import disarm
from conceptviews_shared.errors import BadInput

_PROGRAM = "saved_model.pb"


def recognises(path: Path) -> bool:
    return (path / _PROGRAM).is_file()


def load(folder: Path, request: Request) -> Network:
    import tensorflow as tf
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    from conceptviews.extraction.models.tensorflow_graph import function_network

    saved = SavedModel.FromString((folder / _PROGRAM).read_bytes())
    for meta_graph in saved.meta_graphs:
        disarm(meta_graph, request)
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
