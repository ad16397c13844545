"""The networks of Hirth and Hanika (section 4.3) from stock Keras layers, and their file."""

import json
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from conceptviews.training.designs import Design
from conceptviews_shared.model_card import BACKBONE_MEMBER, CARD_MEMBER, ModelCard

CONVOLUTIONS = (16, 32, 64, 128)
DROPOUT = 0.2
_SAMPLE_ROWS = 4096


@dataclass(frozen=True)
class TrainableNetwork:
    model: keras.Model
    body: keras.Model
    """From the input to the last hidden layer's values before their activation."""
    last_hidden: layers.Layer
    """The layer that gives those values."""
    activation: layers.Activation
    class_weights: keras.Variable
    """Neurons × classes."""


def build_network(
    design: Design, rows: np.ndarray, indices: np.ndarray, classes: int, *, normalise: bool
) -> TrainableNetwork:
    """A network for `rows[indices]`. `normalise` adds batch normalisation to the baseline."""
    keras.backend.clear_session(free_memory=False)  # So that layers get the same names each time.
    inputs = keras.Input(rows.shape[1:], name="input")
    if design.architecture == "baseline":
        values = _convolutions(_hsv_and_grey(inputs), design.activation, normalise)
    else:
        values = _standardised(inputs, rows[indices[:: 1 + len(indices) // _SAMPLE_ROWS]])
        normalise = False
    for depth, width in enumerate(design.dense_layers):
        if depth:
            values = layers.Dropout(DROPOUT)(layers.Activation(design.activation)(values))
        stack = [layers.Dense(width), *([_batch_normalisation()] if normalise else [])]
        for last_hidden in stack:
            values = last_hidden(values)
    activation = layers.Activation(design.activation)
    output = layers.Dense(classes, activation="softmax", use_bias=False, name="classes")
    model = keras.Model(inputs, output(activation(values)), name=design.architecture)
    return TrainableNetwork(
        model, keras.Model(inputs, values), last_hidden, activation, output.kernel
    )


def _hsv_and_grey(pixels: keras.KerasTensor) -> keras.KerasTensor:
    rgb = layers.Rescaling(1 / 255)(pixels)
    return layers.Concatenate()([ops.image.rgb_to_hsv(rgb), ops.image.rgb_to_grayscale(rgb)])


def _convolutions(maps: keras.KerasTensor, activation: str, normalise: bool) -> keras.KerasTensor:
    for filters in CONVOLUTIONS:
        maps = layers.Conv2D(filters, 5, padding="same", use_bias=not normalise)(maps)
        # Pooling first leaves a quarter of the values, and changes no monotone activation.
        maps = layers.MaxPooling2D()(maps)
        if normalise:
            maps = _batch_normalisation()(maps)
        maps = layers.Activation(activation)(maps)
    return layers.Flatten()(maps)


def _batch_normalisation() -> layers.Layer:
    # Keras's 0.99 still remembers the untrained network after a few hundred batches.
    return layers.BatchNormalization(momentum=0.9)


def _standardised(inputs: keras.KerasTensor, sample: np.ndarray) -> keras.KerasTensor:
    """Centre each feature, but scale all alike: one that hardly varies must not be blown up."""
    features = sample.reshape(len(sample), -1).astype(np.float64)
    mean, variance = features.mean(axis=0), features.var(axis=0).mean() or 1.0
    standardise = layers.Normalization(mean=mean.tolist(), variance=[variance] * len(mean))
    return standardise(layers.Flatten()(inputs))


# They hold the time and memory addresses, and the same run must give the same bytes.
_UNREPEATABLE = ("date_saved", "shared_object_id")


def write_model(model: keras.Model, card: ModelCard, backbone: Path | None, path: Path) -> None:
    """`path` lies in a scratch folder."""
    plain = path.with_suffix(".plain.keras")
    model.save(plain)
    with zipfile.ZipFile(plain) as saved, zipfile.ZipFile(path, "w") as archive:
        for name in saved.namelist():
            content = saved.read(name)
            if name.endswith(".json"):
                content = json.dumps(json.loads(content, object_hook=_repeatable)).encode()
            archive.writestr(zipfile.ZipInfo(name), content)
        archive.writestr(zipfile.ZipInfo(CARD_MEMBER), card.model_dump_json())
        if backbone:
            member = archive.open(zipfile.ZipInfo(BACKBONE_MEMBER), "w", force_zip64=True)
            with member, backbone.open("rb") as original:
                shutil.copyfileobj(original, member)


def _repeatable(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in _UNREPEATABLE}
