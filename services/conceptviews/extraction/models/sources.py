"""The table of model sources, and the one model that a worker keeps loaded."""

import gc
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from conceptviews.extraction.models import (
    hugging_face,
    keras_archive,
    keras_hdf5,
    onnx_file,
    pickled,
    saved_model,
)
from conceptviews.extraction.models.network import Network, Request, blamed_on
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import is_archive, open_archive
from conceptviews_shared.messages.extraction import ClassNames, NetworkInput
from conceptviews_shared.messages.sources import Published, uploaded
from conceptviews_shared.model_card import read_card
from conceptviews_shared.runtime.steps import StepContext

# Each has `recognises(path)` and `load(path, request)`. Content decides, never the suffix.
FILE_FORMATS = (keras_archive, keras_hdf5, saved_model, hugging_face, onnx_file, pickled)
# Each has `download(name, request)`.
PUBLISHERS = {"keras": "applications", "hf": "hugging_face"}

_loaded: dict[tuple[str, str | None, bool], Network] = {}


def kept_network(model: NetworkInput, context: StepContext) -> Network:
    """The model, loaded unless it is the one that this process used last."""
    source = model.source
    if isinstance(source, Published):
        name = identity = source.model
    else:
        name, identity = uploaded(source).name, uploaded(source).artifact.digest
    if (key := (identity, model.layer, model.trust)) not in _loaded:
        if _loaded:
            _loaded.clear()
            gc.collect()  # TensorFlow's graphs are cycles, and two models may not fit.
        with TemporaryDirectory(dir=context.scratch) as scratch:
            request = Request(name, Path(scratch), context.settings, model.layer, model.trust)
            if isinstance(source, Published):
                _loaded[key] = load_published(request)
            else:
                _loaded[key] = load_file(context.store.path(uploaded(source).artifact), request)
    return replace(_loaded[key], name=name)


def load_published(request: Request) -> Network:
    publisher, _, name = request.name.partition(":")
    with blamed_on(request.name, "the model cannot be loaded"):
        return import_module(f"{__package__}.{PUBLISHERS[publisher]}").download(name, request)


def load_file(file: Path, request: Request) -> Network:
    """Load a model from a file, or from an archive or packed folder."""
    path = _unpacked(file, request) if is_archive(file) else file
    for source in FILE_FORMATS:
        if source.recognises(path):
            with blamed_on(request.name, "the model cannot be loaded"):
                network = source.load(path, request)
            if source is keras_archive and (card := read_card(file, request.name)):
                return replace(network, classes=ClassNames(names=card.classes))
            return network
    hint = "; a view file goes after --view" if (path / "activations.npy").exists() else ""
    raise BadInput(
        f"{request.name}: this is not a model in a format that conceptviews reads "
        f"(.keras, .h5, SavedModel, ONNX, or timm or Transformers safetensors){hint}"
    )


def _unpacked(file: Path, request: Request) -> Path:
    path = request.scratch / "unpacked"
    path.mkdir()
    with open_archive(file, request.name, request.settings, request.scratch) as archive:
        archive.unpack(path)
    while path.is_dir() and len(inside := list(path.iterdir())) == 1:
        path = inside[0]
    return path
