"""The folders of timm and Transformers: what their configs say, and a copy that is safe to load."""

import json
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from conceptviews.extraction.models.network import LoadOptions
from conceptviews_shared.errors import BadInput
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.views.labels import OutputNames

CONFIG, PROCESSOR = "config.json", "preprocessor_config.json"
_PILLOW_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
_IMAGENET_CLASSES = 1000
# Through these entries, a config makes its library open a path or an address, or fetch a kernel.
_REACHING_OUT = re.compile(
    r"(\w*_)?(file|files|path|url|overlay|implementation(_internal)?|hub_id)"
    r"|source|transformers_weights|auto_map|quantization_config"
)


def library_of(config: dict[str, Any], name: str) -> Literal["timm", "images", "texts"]:
    """Whether it is a classifier of timm, or one of Transformers for images or for texts."""
    architectures = ", ".join(map(str, config.get("architectures") or ()))
    if "registered_name" in config:
        raise BadInput(f"{name}: this is a Keras preset; save the model as a .keras file")
    if "ForImageClassification" in architectures:
        return "images"
    if "ForSequenceClassification" in architectures:
        return "texts"
    if "architecture" in config and config.get("num_classes") != 0:
        return "timm"
    kind = architectures or config.get("architecture") or config.get("model_type") or "unknown"
    raise BadInput(f"{name}: this is no classifier of images or of texts (its kind is {kind})")


def image_text_kind(config: dict[str, Any], name: str) -> Literal["both"]:
    if (kind := config.get("model_type")) not in ("siglip", "clip"):
        raise BadInput(f"{name}: names need a SigLIP or CLIP model, and its kind is {kind}")
    return "both"


def timm_preprocessing(config: dict[str, Any]) -> Preprocessing:
    return Preprocessing(
        size=config["input_size"][1:],
        crop=None if config.get("crop_mode") == "squash" else min(1, config["crop_pct"]),
        interpolation=config["interpolation"],
        channels="rgb",
        pixel_range=(0, 1),
        mean=config["mean"],
        std=config["std"],
    )


def processor_preprocessing(config: dict[str, Any]) -> Preprocessing:
    """What an image processor of Transformers does, as near as our options can say it."""
    if "data_config" in config:  # It wraps a model of timm.
        return timm_preprocessing(config["data_config"])
    size, crop = _sides(config.get("size")), config.get("crop_pct")
    if config.get("do_center_crop") and size and (kept := _sides(config.get("crop_size"))):
        size, crop = kept, crop or kept[0] / size[0]
    normalised = config.get("do_normalize", True)
    scale = config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1
    return Preprocessing(
        size=size,
        crop=crop and min(1, crop),
        interpolation=_PILLOW_FILTERS.get(config.get("resample", 2)),
        channels="bgr" if config.get("do_flip_channel_order") else "rgb",
        pixel_range=(0, 255 * scale),
        mean=config.get("image_mean") if normalised else None,
        std=config.get("image_std") if normalised else None,
    )


def _sides(size: Any) -> tuple[int, int] | None:
    if not isinstance(size, dict):
        return (size, size) if isinstance(size, int) else None
    return (
        (size["height"], size["width"]) if size.get("height") else _sides(size.get("shortest_edge"))
    )


def named_classes(config: dict[str, Any]) -> OutputNames | None:
    """The config's names. ImageNet's classes also get their WordNet ids, which folders go by."""
    labels = {int(index): name for index, name in (config.get("id2label") or {}).items()}
    names = [str(name) for name in config.get("label_names") or map(labels.get, sorted(labels))]
    if not names or names[0] == "LABEL_0":  # What Transformers writes when the author gave none.
        return None
    if len(names) == _IMAGENET_CLASSES and names[0].startswith("tench"):
        ids = imagenet_classes().ids if find_spec("timm") else None
        return OutputNames(names=[name.partition(",")[0] for name in names], ids=ids)
    return OutputNames(names=names)


def imagenet_classes() -> OutputNames:
    """Spelled as Keras spells them."""
    from timm.data import ImageNetInfo

    known = ImageNetInfo()
    names = [each.partition(",")[0].replace(" ", "_") for each in known.label_descriptions()]
    return OutputNames(names=names, ids=known.label_names())


def recognises(path: Path) -> bool:
    return (path / CONFIG).is_file() and bool(weight_files(path))


def weight_files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.safetensors"), *folder.glob("pytorch_model*.bin")])


def disarmed(folder: Path, options: LoadOptions) -> Path:
    """The same model, with configs that name nothing outside its own folder."""
    (copy := options.scratch / "disarmed").mkdir()
    for file in folder.iterdir():
        if file.name.endswith(".index.json"):
            for shard in set(json.loads(file.read_bytes())["weight_map"].values()):
                if Path(shard).name != shard or not (folder / shard).is_file():
                    raise BadInput(f"{options.name}: a part of its weights is missing, {shard!r}")
        if not file.is_file() or file.name.startswith("adapter_"):  # An adapter names its base.
            continue
        if file.name.endswith(("config.json", "_map.json")):
            (copy / file.name).write_text(json.dumps(_contained(json.loads(file.read_bytes()))))
        else:
            (copy / file.name).symlink_to(file.resolve())
    return copy


def _contained(config: Any) -> Any:
    if not isinstance(config, dict):
        return config
    kept = {key: value for key, value in config.items() if not _REACHING_OUT.fullmatch(key)}
    return {key: value if key == "label2id" else _contained(value) for key, value in kept.items()}
