"""The table of model sources."""

import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from conceptviews.extraction.models import (
    hugging_face,
    keras_archive,
    keras_hdf5,
    onnx_file,
    pickled,
    saved_model,
    torch_programs,
)
from conceptviews.extraction.models.network import Network, Request, blamed_on
from conceptviews_shared.errors import BadInput, require_extra
from conceptviews_shared.files.archives import is_archive, open_archive
from conceptviews_shared.model_card import BACKBONE_MEMBER, Backbone, read_card
from conceptviews_shared.published import Published
from conceptviews_shared.settings import Settings
from conceptviews_shared.views.labels import OutputNames

# Each has `recognises(path)` and `load(path, request)`. Content decides, never the suffix.
FILE_FORMATS = (keras_archive, keras_hdf5, saved_model, hugging_face, onnx_file, pickled)
# Each has `download(name, request)`.
PUBLISHERS = {
    "keras": "applications",
    "hf": "hugging_face",
    "timm": "timm_models",
    "torchvision": "torchvision_models",
}


def load_published(request: Request) -> Network:
    publisher, _, name = request.name.partition(":")
    if publisher in ("keras", "hf"):
        request.refuse_weights()
    elif publisher in PUBLISHERS:
        require_extra("hub", publisher, request.name)
    with blamed_on(request.name, "the model cannot be loaded"):
        if publisher not in PUBLISHERS:
            return torch_programs.call_function(request)
        return import_module(f"{__package__}.{PUBLISHERS[publisher]}").download(name, request)


def load_file(file: Path, request: Request) -> Network:
    """Load a model from a file, or from an archive or folder."""
    request.refuse_weights()
    if torch_programs.is_export(file):
        with blamed_on(request.name, "the model cannot be loaded"):
            return torch_programs.load_export(file, request)
    path = unpacked(file, request) if file.is_dir() or is_archive(file) else file
    for source in FILE_FORMATS:
        if source.recognises(path):
            with blamed_on(request.name, "the model cannot be loaded"):
                network = source.load(path, request)
            if source is keras_archive and (card := read_card(file, request.name)):
                return replace(network, classes=OutputNames(names=card.classes))
            return network
    hint = "; a view file goes after --view" if (path / "activations.npy").exists() else ""
    raise BadInput(
        f"{request.name}: this is not a model in a format that conceptviews reads "
        f"(.keras, .h5, SavedModel, ONNX, .pt2, or a folder of timm or Transformers){hint}"
    )


def unpacked(file: Path, request: Request) -> Path:
    path = request.scratch / "unpacked"
    path.mkdir()
    with open_archive(file, request.name, request.settings, request.scratch) as archive:
        archive.unpack(path)
    while path.is_dir() and len(inside := list(path.iterdir())) == 1:
        path = inside[0]
    return path


def unpack_backbone(model: Path, name: str, settings: Settings, target: Path) -> Backbone | None:
    """What `train` put this head on, if it did. A backbone that was a file goes to `target`."""
    if model.is_dir() or not is_archive(model):
        return None
    with open_archive(model, name, settings, target.parent) as archive:
        backbone = card.backbone if (card := read_card(model, name)) else None
        if backbone and not isinstance(backbone.source, Published):
            if BACKBONE_MEMBER not in archive.files:
                raise BadInput(f"{name}: its backbone is missing")
            with archive.open(BACKBONE_MEMBER) as content, target.open("wb") as copy:
                shutil.copyfileobj(content, copy)
    return backbone
