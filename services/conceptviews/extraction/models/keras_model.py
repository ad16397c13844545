"""Keras models, of either generation."""

import shutil
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from conceptviews.extraction.models.network import EXPORT_ADVICE, Network, Request, blamed_on
from conceptviews.extraction.models.tensorflow_graph import function_network
from conceptviews_shared.errors import BadInput

# Keras 3 saves these activations of `tf.nn` under names that it cannot load.
_ACTIVATIONS = {
    "softmax_v2": keras.activations.softmax,
    "log_softmax_v2": keras.activations.log_softmax,
    "swish": keras.activations.silu,
}


def load_keras(path: Path, version: str, request: Request) -> Network:
    """Load a checked `.h5` file or unpacked `.keras` file with the Keras that wrote it.

    Keras 3 misreads Keras 2's nested models, and lacks its operation layers.
    """
    library, known = keras, _ACTIVATIONS
    if not version.startswith("3"):
        import tf_keras

        library, known = tf_keras, {}
        if path.is_dir():
            packed = shutil.make_archive(str(request.scratch / "model"), "zip", path)
            path = Path(packed).rename(request.scratch / "model.keras")
    with blamed_on(request.name, "Keras cannot load it", EXPORT_ADVICE):
        model = library.models.load_model(
            str(path), custom_objects=known, compile=False, safe_mode=not request.trust
        )
    return keras_network(model, request)


def keras_network(model: Any, request: Request) -> Network:
    inputs = getattr(model, "inputs", None)
    if not inputs:
        raise BadInput(
            f"{request.name}: it was saved before it was built, or Keras cannot run the code of "
            f"one of its layers. {EXPORT_ADVICE}"
        )
    if len(inputs) != 1:
        raise BadInput(f"{request.name}: it has {len(inputs)} inputs, and data can feed only one")
    spec = tf.TensorSpec(inputs[0].shape, inputs[0].dtype)
    with blamed_on(request.name, "TensorFlow cannot trace it"):
        call = tf.function(lambda objects: model(objects, training=False), autograph=False)
        return function_network(call.get_concrete_function(spec), request)
