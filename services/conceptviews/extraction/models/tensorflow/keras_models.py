"""Keras models of either generation, and the ImageNet classifiers of `keras.applications`."""

import inspect
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from conceptviews.extraction.models.network import EXPORT_ADVICE, LoadOptions, Network, blamed_on
from conceptviews.extraction.models.taps import layer_named
from conceptviews.extraction.models.tensorflow.graph import function_network
from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.views.labels import OutputNames

# Keras 3 saves these activations of `tf.nn` under names that it cannot load.
_ACTIVATIONS = {
    "softmax_v2": keras.activations.softmax,
    "log_softmax_v2": keras.activations.log_softmax,
    "swish": keras.activations.silu,
}
# Keras publishes no resizing. This is the single centre crop of ImageNet's usual evaluation.
_CROP = 0.875
_USUAL_SIDE = 224
# Keras gives no more than these words, with the status or the system's error number.
_OUTAGE = re.compile(r"URL fetch failure on \S+: (?!40[134] )")


def load_keras(path: Path, version: str, options: LoadOptions) -> Network:
    """Load a checked `.h5` file or unpacked `.keras` file with the Keras that wrote it.

    Keras 3 misreads Keras 2's nested models, and lacks its operation layers.
    """
    library, known = keras, _ACTIVATIONS
    if not version.startswith("3"):
        import tf_keras

        library, known = tf_keras, {}
        if path.is_dir():
            packed = shutil.make_archive(str(options.scratch / "model"), "zip", path)
            path = Path(packed).rename(options.scratch / "model.keras")
    with blamed_on(options.name, "Keras cannot load it", EXPORT_ADVICE):
        model = library.models.load_model(
            str(path), custom_objects=known, compile=False, safe_mode=not options.trust
        )
    return keras_network(model, options)


def keras_network(model: Any, options: LoadOptions) -> Network:
    spec, kept = _input_of(model, options), list[Any]()

    def call(objects: Any) -> list[Any]:
        outputs = tf.nest.flatten(model(objects, training=False))
        if options.at and not kept:
            raise BadInput(f"{options.name}: its layer {options.at} takes no part in predicting")
        return outputs + kept[-1:]

    layer = options.at and layer_named(dict(_layers(model)), options.at, options.name)
    watching = _keeping_outputs(layer, kept) if options.at else nullcontext()
    with watching, blamed_on(options.name, "TensorFlow cannot trace it"):
        function = tf.function(call, autograph=False).get_concrete_function(spec)
        return function_network(function, options, marked=bool(options.at))


def _input_of(model: Any, options: LoadOptions) -> Any:
    if inputs := getattr(model, "inputs", None):
        options.require_one_input(len(inputs))
        return tf.TensorSpec(inputs[0].shape, inputs[0].dtype)
    # A subclass of `keras.Model` remembers only the shape that it was first called on.
    shape = (model.get_build_config() or {}).get("input_shape") if model.built else None
    if not shape or isinstance(model, keras.Sequential):
        raise BadInput(
            f"{options.name}: it was saved before it was built, or Keras cannot run the code of "
            f"one of its layers. {EXPORT_ADVICE}"
        )
    return tf.TensorSpec((None, *shape[1:]), model.input_dtype)


@contextmanager
def _keeping_outputs(layer: Any, kept: list[Any]) -> Iterator[None]:
    """Append what the layer gives to `kept`, each time that it is called within this block."""
    method = "quantized_call" if getattr(layer, "quantization_mode", None) else "call"
    original = getattr(layer, method)

    @wraps(original)
    def keeping(*arguments: Any, **keywords: Any) -> Any:
        kept.append(tf.nest.flatten(result := original(*arguments, **keywords))[0])
        return result

    vars(layer)[method] = keeping
    try:
        yield
    finally:
        del vars(layer)[method]


def _layers(model: Any, above: str = "") -> Iterator[tuple[str, Any]]:
    """At any depth, each by its path."""
    for layer in model._flatten_layers(include_self=False, recursive=False):
        if type(layer).__name__ != "InputLayer":
            yield from _layers(layer, f"{above}{layer.name}/")
            yield above + layer.name, layer


def load_application(name: str, options: LoadOptions) -> Network:
    with blamed_on(options.name, "its weights cannot be downloaded"):
        try:
            model = architecture(name)(weights="imagenet")
            classes = _imagenet_classes()
        except Exception as error:
            if _OUTAGE.match(str(error)):
                raise JobFailed(f"{options.name}: {error}") from error
            raise
    return replace(published_network(name, model, options), classes=classes)


def architecture(name: str) -> Any:
    builders = dict(inspect.getmembers(keras.applications, inspect.isfunction))
    for known, build in builders.items():
        if known.lower() == name.lower():
            return build
    raise BadInput(f"keras:{name}: no such model. Keras has {', '.join(builders)}")


def published_network(name: str, model: Any, options: LoadOptions) -> Network:
    size = tuple(side or _USUAL_SIDE for side in model.input_shape[1:3])
    preprocessing = Preprocessing(size=size, crop=_CROP, interpolation="bicubic")
    return replace(
        keras_network(model, options), preprocessing=pixel_values(name).over(preprocessing)
    )


def pixel_values(name: str) -> Preprocessing:
    """Measure the family's own `preprocess_input` on black, white and red."""
    family: Any = inspect.getmodule(architecture(name))
    colours = np.array([[[[0, 0, 0], [255, 255, 255], [255, 0, 0]]]], dtype=np.float64)
    black, white, red = np.asarray(family.preprocess_input(colours))[0, 0]
    channels = "rgb" if red[0] != black[0] else "bgr"
    if np.ptp(black) == np.ptp(white) == 0:
        return Preprocessing(channels=channels, pixel_range=(black[0], white[0]))
    top = 255 if np.allclose(white - black, 255) else 1
    std = top / (white - black)
    return Preprocessing(
        channels=channels,
        pixel_range=(0, top),
        mean=tuple((-black * std).round(6)),
        std=tuple(std.round(6)),
    )


def _imagenet_classes() -> OutputNames:
    """From the file that `decode_predictions` downloads and keeps."""
    from keras.src.applications.imagenet_utils import CLASS_INDEX_PATH

    file = keras.utils.get_file(origin=CLASS_INDEX_PATH, cache_subdir="models")
    ids, names = zip(*json.loads(Path(file).read_bytes()).values(), strict=True)
    return OutputNames(names=list(names), ids=list(ids))
