"""The files of Keras and TensorFlow. Each is checked before its framework is imported."""

import json
import pickle
import re
from pathlib import Path
from typing import Any

import h5py

from conceptviews.extraction.models.network import LoadOptions, Network, blamed_on
from conceptviews.extraction.models.tensorflow.safety import check_config, check_hdf5, only_computes
from conceptviews_shared.errors import BadInput

KERAS_WEIGHTS = "model.weights.h5"
_PROGRAM = "saved_model.pb"
# Every file has these two functions, which only TensorFlow 1's loader needs.
_CHECKPOINTING = re.compile(r"__inference__traced_(save|restore)_\d+")
_PICKLE = re.compile(rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n")


def is_keras_folder(path: Path) -> bool:
    return (path / "config.json").is_file() and (path / "metadata.json").is_file()


def load_keras_folder(folder: Path, options: LoadOptions) -> Network:
    config = (folder / "config.json").read_text(encoding="utf-8")
    if (folder / KERAS_WEIGHTS).is_file():
        check_hdf5(folder / KERAS_WEIGHTS, options)
    else:
        options.refuse_untrusted(f"its weights are not in {KERAS_WEIGHTS} and may be pickled")
    # The loss and the optimiser are never loaded, so they may be the author's own.
    check_config(json.loads(config) | {"compile_config": None}, options)
    version = str(json.loads((folder / "metadata.json").read_bytes()).get("keras_version"))

    from conceptviews.extraction.models.tensorflow.keras_models import load_keras

    if "keras_hub" in config:
        with blamed_on(options.name, "its layers need keras-hub", "Install that package"):
            import keras_hub  # noqa: F401  It registers its layers.
    return load_keras(folder, version, options)


def is_hdf5(path: Path) -> bool:
    return path.is_file() and h5py.is_hdf5(path)


def load_hdf5(path: Path, options: LoadOptions) -> Network:
    check_hdf5(path, options)
    with h5py.File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise BadInput(
                f"{options.name}: it holds weights but no architecture; "
                "save the whole model with model.save()"
            )
        check_config(json.loads(file.attrs["model_config"]), options)
        version = str(file.attrs.get("keras_version"))
    (named := options.scratch / "model.h5").symlink_to(path)  # Keras goes by the suffix.

    from conceptviews.extraction.models.tensorflow.keras_models import load_keras

    return load_keras(named, version, options)


def is_saved_model(path: Path) -> bool:
    return (path / _PROGRAM).is_file()


def load_saved_model(folder: Path, options: LoadOptions) -> Network:
    import tensorflow as tf
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    from conceptviews.extraction.models.tensorflow.graph import function_network

    saved = SavedModel.FromString((folder / _PROGRAM).read_bytes())
    for meta_graph in saved.meta_graphs:
        _disarm(meta_graph, options)
        for node in meta_graph.object_graph_def.nodes:
            node.ClearField("slot_variables")  # Only Keras 2 can revive its optimisers.
    (folder / _PROGRAM).write_bytes(saved.SerializeToString())  # The folder is our own copy.
    model = tf.saved_model.load(str(folder))
    signatures = dict(model.signatures)
    if "serving_default" not in signatures and len(signatures) != 1:
        raise BadInput(f"{options.name}: it has no signature named serving_default")
    function = signatures.get("serving_default") or next(iter(signatures.values()))
    options.require_one_input(len(function.inputs) - len(function.captured_inputs))
    return function_network(function, options)


def _disarm(meta_graph: Any, options: LoadOptions) -> None:
    """Remove the functions that save and restore, and refuse all others that are not numeric."""
    if not meta_graph.HasField("object_graph_def"):
        options.refuse_untrusted("it is a TensorFlow 1 model, whose loading runs its own graph")
        return
    functions = meta_graph.graph_def.library.function
    for place in reversed(range(len(functions))):
        if _CHECKPOINTING.fullmatch(functions[place].signature.name):
            del functions[place]
    for function in functions:
        for node in function.node_def:
            if not only_computes(node.op):
                options.refuse_untrusted(f"it uses the operation {node.op}")


def is_pickle(path: Path) -> bool:
    if path.is_dir():
        return (path / "data.pkl").is_file()
    with path.open("rb") as file:
        return bool(_PICKLE.match(file.read(200)))


def load_pickle(path: Path, options: LoadOptions) -> Network:
    if path.is_dir():
        raise BadInput(
            f"{options.name}: this is a PyTorch checkpoint, which does not say how to run it. "
            "Give it as --weights, with --model timm:NAME, torchvision:NAME or "
            "package.module:function"
        )
    options.refuse_untrusted("it is a pickle")

    import keras

    from conceptviews.extraction.models.tensorflow.keras_models import keras_network

    with path.open("rb") as file:
        model = pickle.load(file)
    if not isinstance(model, keras.Model):
        raise BadInput(f"{options.name}: it holds a {type(model).__name__}, not a Keras model")
    return keras_network(model, options)
