"""Loading a model by its name or from its file. A framework is imported only when needed."""

import json
import shutil
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from conceptviews.extraction.models import hub, hugging_face, onnx_file
from conceptviews.extraction.models.network import LoadOptions, Network, blamed_on
from conceptviews.extraction.models.tensorflow import files
from conceptviews_shared.errors import BadInput, require_extra
from conceptviews_shared.files.archives import is_archive, open_archive
from conceptviews_shared.model_card import BACKBONE_MEMBER, Backbone, read_card
from conceptviews_shared.published import Published
from conceptviews_shared.settings import Settings
from conceptviews_shared.views.labels import OutputNames

# keras-hub gave every head this name, and stored jobs and trained networks may still hold it.
_FORMER_HEAD = "predictions"
_LIBRARIES = ("timm", "torchvision")


def load_published(options: LoadOptions) -> Network:
    """Load `keras:`, `hf:`, `timm:` or `torchvision:NAME`, or call `package.module:function`."""
    publisher, _, name = options.name.partition(":")
    if publisher in ("keras", "hf"):
        options.refuse_weights()
    with blamed_on(options.name, "the model cannot be loaded"):
        if publisher == "keras":
            from conceptviews.extraction.models.tensorflow.keras_models import load_application

            return load_application(name, options)
        if publisher == "hf" or (publisher == "timm" and not options.weights):
            pinned = hub.pinned(options.name)
            return _load_hub_folder(hub.snapshot(pinned), options).described_as(model=pinned)
        require_extra("hub", publisher if publisher in _LIBRARIES else "torch", options.name)
        from conceptviews.extraction.models.pytorch import feeding, loading

        if publisher == "timm":
            return loading.load_timm(name, options)
        if publisher == "torchvision":
            return loading.load_torchvision(name, options)
        model, transform = loading.made_by_function(options)
        return feeding.loaded_network(model, options, transform)


def load_file(file: Path, options: LoadOptions) -> Network:
    """Load a model from a file, or from an archive or folder."""
    options.refuse_weights()
    if is_export(file):
        options.refuse_untrusted("it is a .pt2 file, which holds pickles")
        require_extra("hub", "torch", options.name)
        from conceptviews.extraction.models.pytorch.loading import load_export

        with blamed_on(options.name, "the model cannot be loaded"):
            return load_export(file, options)
    path = unpacked(file, options)
    # The content decides the format, never the suffix.
    for recognises, load in [
        (files.is_keras_folder, files.load_keras_folder),
        (files.is_hdf5, files.load_hdf5),
        (files.is_saved_model, files.load_saved_model),
        (hugging_face.recognises, _load_hub_folder),
        (onnx_file.recognises, onnx_file.load),
        (files.is_pickle, files.load_pickle),
    ]:
        if recognises(path):
            with blamed_on(options.name, "the model cannot be loaded"):
                network = load(path, options)
            if load is files.load_keras_folder and (card := read_card(file, options.name)):
                return replace(network, classes=OutputNames(names=card.classes))
            return network
    hint = "; a view file goes after --view" if (path / "activations.npy").exists() else ""
    raise BadInput(
        f"{options.name}: this is not a model in a format that conceptviews reads "
        f"(.keras, .h5, SavedModel, ONNX, .pt2, or a folder of timm or Transformers){hint}"
    )


def _load_hub_folder(folder: Path, options: LoadOptions) -> Network:
    hugging_face.check_adapter(folder, options.name)
    config = json.loads((folder / hugging_face.CONFIG).read_bytes())
    library = hugging_face.library_of(config, options.name)
    require_extra("hub", "timm" if library == "timm" else "transformers", options.name)
    from conceptviews.extraction.models.pytorch import loading

    if options.layer == _FORMER_HEAD:
        options = replace(options, layer=None)
    return loading.load_folder(hugging_face.disarmed(folder, options), library, options)


def is_export(file: Path) -> bool:
    with suppress(zipfile.BadZipFile, IsADirectoryError), zipfile.ZipFile(file) as archive:
        return any(name.endswith("/archive_format") for name in archive.namelist())
    return False


def unpacked(file: Path, options: LoadOptions) -> Path:
    """A copy of a folder or an archive, opened down to its content. Any other file is itself."""
    if not (file.is_dir() or is_archive(file)):
        return file
    path = options.scratch / "unpacked"
    path.mkdir()
    with open_archive(file, options.name, options.settings, options.scratch) as archive:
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
