"""The folders of timm and Transformers: what their configs say, and a copy that is safe to load."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image

from conceptviews.extraction.models.network import LoadOptions, Transform, blamed_on
from conceptviews_shared.errors import BadInput, require_extra
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.views.labels import OutputNames

CONFIG, PROCESSOR = "config.json", "preprocessor_config.json"
_PILLOW_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
_IMAGENET_CLASSES = 1000
ADAPTER, ADAPTER_FOLDER = "adapter_config.json", "adapter_files"
MERGE_ADVICE = "Merge it into its base model with PEFT's merge_and_unload(), and save that"
# The processors whose steps our own options can express, where Transformers is not installed.
_PLAIN_PROCESSORS = re.compile(
    r"(ViT|DeiT|Beit|Bit|CLIP|Siglip|ConvNext|MobileNetV\d|MobileViT)(ImageProcessor|FeatureExtractor)"
)
_CONVNEXT_STRETCHES_FROM = 384
# Through these entries, a config makes its library open a path or an address, or fetch a kernel.
_REACHING_OUT = re.compile(
    r"(\w*_)?(file|files|path|url|overlay|implementation(_internal)?|hub_id)"
    r"|source|transformers_weights|auto_map(ping)?|megatron_\w+"
)


def library_of(config: dict[str, Any], name: str) -> Literal["timm", "images", "texts"]:
    """Whether it is a classifier of timm, or one of Transformers for images or for texts."""
    architectures = ", ".join(map(str, config.get("architectures") or ()))
    if "registered_name" in config:
        raise BadInput(f"{name}: this is a Keras preset; save the model as a .keras file")
    check_problem_type(config.get("problem_type"), name)
    if "ForImageClassification" in architectures:
        return "images"
    if "ForSequenceClassification" in architectures:
        return "texts"
    if "architecture" in config and config.get("num_classes") != 0:
        return "timm"
    kind = architectures or config.get("architecture") or config.get("model_type") or "unknown"
    raise BadInput(f"{name}: this is no classifier of images or of texts (its kind is {kind})")


def check_problem_type(problem_type: str | None, name: str) -> bool | None:
    """Refuse a regression model of Transformers, and say whether one is multi-label, if it says."""
    if problem_type == "regression":
        raise BadInput(
            f"{name}: it is a regression model, as its `problem_type` says, and no classifier"
        )
    return problem_type == "multi_label_classification" if problem_type else None


def image_text_kind(config: dict[str, Any], name: str) -> Literal["both"]:
    if (kind := config.get("model_type")) not in ("siglip", "clip"):
        raise BadInput(f"{name}: names need a SigLIP or CLIP model, and its kind is {kind}")
    return "both"


def text_encoder_kind(config: dict[str, Any], name: str) -> Literal["texts"]:
    if "vocab_size" not in config:
        raise BadInput(f"{name}: the data holds texts, and this is no encoder of texts")
    return "texts"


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


@contextmanager
def quietly() -> Iterator[None]:
    """Transformers draws a bar for each load, and warns even of its own default configs."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


@quietly()
def saved_tokenizer(place: Path | str, name: str) -> Any:
    """The tokenizer in a folder, or the one that goes with a model's `name_or_path`."""
    from transformers import AutoTokenizer

    remedy = "Save it to the model's folder, or give it as `transform` with a model in memory"
    with blamed_on(name, "its tokenizer is missing", remedy):
        tokenizer = AutoTokenizer.from_pretrained(place, **_safely(place))
        # Without a vocabulary, Transformers makes up a tokenizer that knows only special tokens.
        if len(tokenizer) - len(tokenizer.added_tokens_decoder) < 2:
            raise ValueError("there is no vocabulary")
    return tokenizer


@quietly()
def saved_processor(place: Path | str, name: str) -> Any:
    """The image processor in a folder, or the one that goes with a model's `name_or_path`."""
    from transformers import AutoImageProcessor

    remedy = "Save it to the model's folder, or give it as `transform` with a model in memory"
    with blamed_on(name, "its image processor is missing", remedy):
        return AutoImageProcessor.from_pretrained(place, **_safely(place))


def _safely(place: Path | str) -> dict[str, bool]:
    """A folder may be a stranger's upload, and is loaded without the network."""
    return {"trust_remote_code": False, "local_files_only": isinstance(place, Path)}


def library_transform(transform: Any, name: str, channels: int | None) -> Transform:
    """From an image to an array, by an image processor or a published model's own transform."""
    mode = "L" if channels == 1 else "RGB"
    return lambda x: transformed(x if x.mode == mode else x.convert(mode), transform, name)


def transformed(image: Image.Image, transform: Any, name: str) -> np.ndarray:
    with blamed_on(name, "its transform fails on an image"):
        if isinstance(made := transform(image), Image.Image):
            raise BadInput(f"{name}: its transform gives an image; end it with ToTensor()")
        return np.asarray(made["pixel_values"][0] if isinstance(made, Mapping) else made)


def measured_preprocessing(processor: Any, prepare: Transform) -> Preprocessing:
    """What an image processor does, in our options, as measured on a test picture.

    Plain colours show its values. A ramp from black to white shows the share of the width that it
    keeps, which is all of a wide image only if it stretches.
    """
    if config := getattr(processor, "data_config", None):  # It wraps a model of timm.
        return timm_preprocessing(config)
    made = [prepare(Image.new("RGB", (64, 64), colour)) for colour in ("black", "white", "red")]
    size = made[0].shape[1:]
    black, white, red = np.array(made, float)[:, :, size[0] // 2, size[1] // 2]
    rescales = getattr(processor, "do_rescale", True)
    top = round(255 * (getattr(processor, "rescale_factor", 1 / 255) if rescales else 1), 6)
    std = top / (white - black)
    values = Preprocessing(
        channels="bgr" if red[0] == black[0] else "rgb",
        pixel_range=(0, top),
        mean=tuple((-black * std).round(5)),
        std=tuple(std.round(5)),
    )
    if not getattr(processor, "do_resize", True):
        return values

    def share_kept(width: int) -> float:
        ramp = Image.linear_gradient("L").rotate(90).resize((width, 512)).convert("RGB")
        row = (prepare(ramp)[0, size[0] // 2] - black[0]) / (white[0] - black[0])
        return float(np.polyfit(np.arange(size[1]) / size[1], row, 1)[0])

    # The crop is rounded down, so that it gives this whole number of pixels again.
    resized = max(size[1], round(size[1] / share_kept(512)))
    crop = None if share_kept(1024) > 0.98 else 10**4 * size[1] // resized / 10**4
    interpolation = _PILLOW_FILTERS.get(getattr(processor, "resample", 2))
    return Preprocessing(size=size, crop=crop, interpolation=interpolation).over(values)


def configured_preprocessing(config: dict[str, Any], name: str) -> Preprocessing:
    """What a plain image processor does, from its config. Any other needs Transformers."""
    if "data_config" in config:  # It wraps a model of timm.
        return timm_preprocessing(config["data_config"])
    kind = config.get("image_processor_type") or config.get("feature_extractor_type")
    if kind and not _PLAIN_PROCESSORS.match(kind):
        require_extra("hub", "transformers", f"{name}: its {kind}")
    size, crop = _sides(config.get("size")), config.get("crop_pct")
    if crop and size and size[0] >= _CONVNEXT_STRETCHES_FROM:
        crop = None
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
    if isinstance(size, dict) and size.get("height"):
        return size["height"], size["width"]
    side = size.get("shortest_edge") if isinstance(size, dict) else size
    return (side, side) if isinstance(side, int) else None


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


def own_classes(model: Any) -> OutputNames | None:
    """The names that a model of timm or Transformers gives its outputs."""
    if config := getattr(model, "pretrained_cfg", None):
        # timm leaves ImageNet's names out, and takes 1,000 unnamed classes to be them.
        return named_classes(config) or imagenet_classes()
    config = getattr(model, "config", None)
    return named_classes({"id2label": getattr(config, "id2label", None)})


def imagenet_classes() -> OutputNames:
    """Spelled as Keras spells them."""
    from timm.data import ImageNetInfo

    known = ImageNetInfo()
    names = [each.partition(",")[0].replace(" ", "_") for each in known.label_descriptions()]
    return OutputNames(names=names, ids=known.label_names())


def recognises(path: Path) -> bool:
    return any((path / each).is_file() for each in (CONFIG, ADAPTER)) and bool(weight_files(path))


def weight_files(folder: Path) -> list[Path]:
    return sorted(chain(*map(folder.glob, ("*.safetensors", "pytorch_model*.bin", "adapter*.bin"))))


def disarmed(folder: Path, options: LoadOptions) -> Path:
    """The same model, with configs that name nothing outside its own folder.

    An adapter goes into `ADAPTER_FOLDER`, so that the base model can be loaded and checked first.
    """
    check_adapter(folder, options.name)
    ((copy := options.scratch / "disarmed") / ADAPTER_FOLDER).mkdir(parents=True)
    for file in folder.iterdir():
        if file.name.endswith(".index.json"):
            for shard in set(json.loads(file.read_bytes())["weight_map"].values()):
                if Path(shard).name != shard or not (folder / shard).is_file():
                    raise BadInput(f"{options.name}: a part of its weights is missing, {shard!r}")
        if not file.is_file():
            continue
        target = copy / (ADAPTER_FOLDER if file.name.startswith("adapter_") else "") / file.name
        if file.name.endswith(("config.json", "_map.json")):
            target.write_text(json.dumps(contained(json.loads(file.read_bytes()), options.name)))
        else:
            target.symlink_to(file.resolve())
    return copy


def check_adapter(folder: Path, name: str) -> None:
    """Refuse an adapter that Transformers would pass over, or apply to a model from elsewhere."""
    if not (folder / ADAPTER).is_file():
        return
    kind = json.loads((folder / ADAPTER).read_bytes()).get("peft_type")
    if not (folder / CONFIG).is_file():
        raise BadInput(f"{name}: it is an adapter without its base model. {MERGE_ADVICE}")
    if kind != "LORA":  # Other kinds may name further files.
        raise BadInput(f"{name}: its adapter is of the kind {kind}, not LoRA. {MERGE_ADVICE}")
    if not find_spec("peft"):
        raise BadInput(f"{name}: its adapter needs the package peft. Install that")


def contained(config: Any, name: str) -> Any:
    """A config without the entries that reach outside its folder."""
    if not isinstance(config, dict):
        return config
    if config.get("quantization_config"):  # Its loader may fetch and run a kernel.
        raise BadInput(
            f"{name}: its weights are quantised. Load it with Transformers yourself, and pass the "
            "model to `analyze` or `extract`"
        )
    kept = {key: value for key, value in config.items() if not _REACHING_OUT.fullmatch(key)}
    return {k: value if k == "label2id" else contained(value, name) for k, value in kept.items()}
