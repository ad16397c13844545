"""A pickled Keras model. Reading a pickle runs it, so only a trusted one is read."""

import pickle
import re
from pathlib import Path

from conceptviews.extraction.models.network import Network, Request
from conceptviews_shared.errors import BadInput

_PICKLE = re.compile(rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n")


def recognises(path: Path) -> bool:
    if path.is_dir():
        return (path / "data.pkl").is_file()
    with path.open("rb") as file:
        return bool(_PICKLE.match(file.read(200)))


def load(path: Path, request: Request) -> Network:
    if path.is_dir():
        raise BadInput(
            f"{request.name}: this is a PyTorch checkpoint, which does not say how to run it. "
            "Give it as --weights, with --model timm:NAME, torchvision:NAME or "
            "package.module:function"
        )
    request.refuse_untrusted("it is a pickle")

    import keras

    from conceptviews.extraction.models.keras_model import keras_network

    with path.open("rb") as file:
        model = pickle.load(file)
    if not isinstance(model, keras.Model):
        raise BadInput(f"{request.name}: it holds a {type(model).__name__}, not a Keras model")
    return keras_network(model, request)
