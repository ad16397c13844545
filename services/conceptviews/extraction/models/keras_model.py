"""Keras models, of either generation."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from conceptviews.extraction.models.network import EXPORT_ADVICE, Network, Request, blamed_on
from conceptviews.extraction.models.taps import layer_named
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
    spec = _input_of(model, request)
    with (
        _kept_outputs(model, request) as kept,
        blamed_on(request.name, "TensorFlow cannot trace it"),
    ):

        def call(objects: Any) -> list[Any]:
            outputs = tf.nest.flatten(model(objects, training=False))
            if request.at and not kept:
                raise BadInput(
                    f"{request.name}: its layer {request.at} takes no part in predicting"
                )
            return outputs + kept[-1:]

        function = tf.function(call, autograph=False).get_concrete_function(spec)
        return function_network(function, request, marked=bool(request.at))


def _input_of(model: Any, request: Request) -> Any:
    if inputs := getattr(model, "inputs", None):
        if len(inputs) != 1:
            raise BadInput(
                f"{request.name}: it has {len(inputs)} inputs, and data can feed only one"
            )
        return tf.TensorSpec(inputs[0].shape, inputs[0].dtype)
    # A subclass of `keras.Model` remembers only the shape that it was first called on.
    shape = (model.get_build_config() or {}).get("input_shape") if model.built else None
    if not shape or isinstance(model, keras.Sequential):
        raise BadInput(
            f"{request.name}: it was saved before it was built, or Keras cannot run the code of "
            f"one of its layers. {EXPORT_ADVICE}"
        )
    return tf.TensorSpec((None, *shape[1:]), model.input_dtype)


@contextmanager
def _kept_outputs(model: Any, request: Request) -> Iterator[list[Any]]:
    """What the layer that `at` names gives, each time that it is called within this block."""
    kept: list[Any] = []
    if not request.at:
        yield kept
        return
    layer = layer_named(dict(_layers(model)), request.at, request.name)
    method = "quantized_call" if getattr(layer, "quantization_mode", None) else "call"
    original = getattr(layer, method)

    @wraps(original)
    def keeping(*arguments: Any, **options: Any) -> Any:
        kept.append(tf.nest.flatten(result := original(*arguments, **options))[0])
        return result

    vars(layer)[method] = keeping
    try:
        yield kept
    finally:
        del vars(layer)[method]


def _layers(model: Any, above: str = "") -> Iterator[tuple[str, Any]]:
    """At any depth, each by its path."""
    for layer in model._flatten_layers(include_self=False, recursive=False):
        if type(layer).__name__ != "InputLayer":
            yield from _layers(layer, f"{above}{layer.name}/")
            yield above + layer.name, layer
