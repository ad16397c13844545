"""`keras:NAME`: the ImageNet classifiers of `keras.applications`."""

import inspect
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from conceptviews.extraction.models.keras_model import keras_network
from conceptviews.extraction.models.network import Network, Request, blamed_on
from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.views.labels import OutputNames

# Keras publishes no resizing. This is the single centre crop of ImageNet's usual evaluation.
_CROP = 0.875
_USUAL_SIDE = 224
# Keras gives no more than these words, with the status or the system's error number.
_OUTAGE = re.compile(r"URL fetch failure on \S+: (?!40[134] )")


def download(name: str, request: Request) -> Network:
    with blamed_on(request.name, "its weights cannot be downloaded"):
        try:
            model = architecture(name)(weights="imagenet")
            classes = _imagenet_classes()
        except Exception as error:
            if _OUTAGE.match(str(error)):
                raise JobFailed(f"{request.name}: {error}") from error
            raise
    return replace(published_network(name, model, request), classes=classes)


def architecture(name: str) -> Any:
    builders = dict(inspect.getmembers(keras.applications, inspect.isfunction))
    for known, build in builders.items():
        if known.lower() == name.lower():
            return build
    raise BadInput(f"keras:{name}: no such model. Keras has {', '.join(builders)}")


def published_network(name: str, model: Any, request: Request) -> Network:
    size = tuple(side or _USUAL_SIDE for side in model.input_shape[1:3])
    preprocessing = Preprocessing(size=size, crop=_CROP, interpolation="bicubic")
    return replace(
        keras_network(model, request), preprocessing=pixel_values(name).over(preprocessing)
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
