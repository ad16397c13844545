"""The `.h5` files of Keras 2, which Keras 3 reads once a few old arguments are gone."""

import json
import shutil
from pathlib import Path
from typing import Any

import h5py

from conceptviews.extraction.models.keras_safety import check_config, check_hdf5
from conceptviews.extraction.models.network import Network, Request
from conceptviews_shared.errors import BadInput

# Keras 2 saved these arguments of a base class, though they had no effect.
_UNUSED = ("groups", "kernel_initializer", "kernel_regularizer", "kernel_constraint")
_DROPPED_ARGUMENTS = {
    **dict.fromkeys(["DepthwiseConv1D", "DepthwiseConv2D"], _UNUSED),
    **dict.fromkeys(["SeparableConv1D", "SeparableConv2D"], _UNUSED),
    **dict.fromkeys(["Conv1DTranspose", "Conv2DTranspose"], ("groups",)),
}


def recognises(path: Path) -> bool:
    return path.is_file() and h5py.is_hdf5(path)


def load(path: Path, request: Request) -> Network:
    check_hdf5(path, request)
    copy = Path(shutil.copyfile(path, request.scratch / "model.h5"))
    with h5py.File(copy, "r+") as file:
        if "model_config" not in file.attrs:
            raise BadInput(
                f"{request.name}: it holds weights but no architecture; "
                "save the whole model with model.save()"
            )
        config = json.loads(file.attrs["model_config"], object_hook=_modernised)
        file.attrs["model_config"] = text = json.dumps(config)
    if '"TFOpLambda"' in text or '"TensorFlowOpLayer"' in text:
        raise BadInput(
            f"{request.name}: Keras 3 cannot read its TensorFlow operation layers; "
            "save it as a SavedModel folder with the Keras that made it"
        )
    check_config(config, request)

    import keras

    from conceptviews.extraction.models.tensorflow_graph import keras_network

    model = keras.saving.load_model(copy, compile=False, safe_mode=not request.trust)
    return keras_network(model, request)


def _modernised(entry: dict[str, Any]) -> dict[str, Any]:
    if isinstance(config := entry.get("config"), dict):
        for argument in _DROPPED_ARGUMENTS.get(str(entry.get("class_name")), ()):
            config.pop(argument, None)
        if config.get("time_major") is False:
            del config["time_major"]
    return entry
