"""`hf:OWNER/NAME`, or a folder of the same files: timm and Transformers models, through keras-hub.

keras-hub's preprocessing is not the publisher's, so that is read from the model's own config.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from conceptviews.extraction.models.network import Network, Request, blamed_on
from conceptviews_shared.errors import BadInput, require_extra
from conceptviews_shared.messages.extraction import ClassNames
from conceptviews_shared.messages.preprocessing import Preprocessing

_CONFIG, _PROCESSOR, _WEIGHTS = "config.json", "preprocessor_config.json", "model.safetensors"
_PILLOW_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}


def download(repository: str, request: Request) -> Network:
    require_extra("hub", "keras_hub", request.name)
    from huggingface_hub import hf_hub_download

    with blamed_on(request.name, "it cannot be downloaded from Hugging Face"):
        config = Path(hf_hub_download(repository, _CONFIG))
        files = [_WEIGHTS] + [_PROCESSOR] * ("model_type" in json.loads(config.read_bytes()))
        for file in files:
            hf_hub_download(repository, file, revision=config.parent.name)
    return load(config.parent, request)


def recognises(path: Path) -> bool:
    return (path / _CONFIG).is_file() and (path / _WEIGHTS).is_file()


def load(folder: Path, request: Request) -> Network:
    require_extra("hub", "keras_hub", request.name)
    config = json.loads((folder / _CONFIG).read_bytes())
    if "registered_name" in config:
        raise BadInput(f"{request.name}: this is a Keras preset; save the model as a .keras file")
    if "model_type" in config and "ForImageClassification" not in str(config.get("architectures")):
        raise BadInput(f"{request.name}: this is not an image classifier")
    if "model_type" in config:
        preprocessing = _transformers_preprocessing(json.loads((folder / _PROCESSOR).read_bytes()))
    else:
        preprocessing = _timm_preprocessing(config["pretrained_cfg"])
    # keras-hub would build whatever a preset's other files name, so it sees only these two.
    preset = request.scratch / "preset"
    preset.mkdir()
    for file in (_CONFIG, _WEIGHTS):
        (preset / file).symlink_to((folder / file).resolve())

    import keras_hub

    from conceptviews.extraction.models.keras_model import keras_network

    with blamed_on(request.name, "keras-hub cannot convert it; export it to ONNX instead"):
        model = keras_hub.models.ImageClassifier.from_preset(str(preset), preprocessor=None)
    network = keras_network(model, request)
    return replace(network, preprocessing=preprocessing, classes=_classes(config))


def _timm_preprocessing(config: dict[str, Any]) -> Preprocessing:
    return Preprocessing(
        size=config["input_size"][1:],
        crop=None if config.get("crop_mode") == "squash" else config.get("crop_pct", 0.875),
        interpolation=config["interpolation"],
        pixel_range=(0, 1),
        mean=config["mean"],
        std=config["std"],
    )


def _transformers_preprocessing(config: dict[str, Any]) -> Preprocessing:
    size, crop = _sides(config["size"]), config.get("crop_pct")
    if config.get("do_center_crop"):
        resized, size = size, _sides(config["crop_size"])
        crop = min(1, size[0] / resized[0])
    normalised = config.get("do_normalize", True)
    return Preprocessing(
        size=size,
        crop=crop,
        interpolation=_PILLOW_FILTERS[config.get("resample", 2)],
        pixel_range=(0, 255 * config.get("rescale_factor", 1 / 255))
        if config.get("do_rescale", True)
        else (0, 255),
        mean=config["image_mean"] if normalised else None,
        std=config["image_std"] if normalised else None,
    )


def _sides(size: int | dict[str, int]) -> tuple[int, int]:
    if isinstance(size, int):
        return size, size
    return (size["height"], size["width"]) if "height" in size else _sides(size["shortest_edge"])


def _classes(config: dict[str, Any]) -> ClassNames | None:
    """The config's names. ImageNet's classes also get their WordNet ids, which folders go by."""
    from keras_hub.src.utils.imagenet.imagenet_utils import IMAGENET_NAMES

    ids, imagenet = map(list, zip(*IMAGENET_NAMES.values(), strict=True))
    names = config.get("label_names")
    if labels := config.get("id2label"):
        names = [labels[str(index)] for index in range(len(labels))]
        if names[0] == "LABEL_0":  # What Transformers writes when the author gave none.
            return None
    if not names:
        # timm leaves ImageNet's names out, and takes 1,000 unnamed classes to be them.
        names = imagenet if config.get("num_classes") == len(ids) else None
    if names and len(names) == len(ids) and names[0].startswith(imagenet[0]):
        return ClassNames(names=[name.partition(",")[0] for name in names], ids=ids)
    return ClassNames(names=names) if names else None
