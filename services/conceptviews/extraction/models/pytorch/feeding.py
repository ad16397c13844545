"""How a PyTorch module is fed: by the caller's transform, or else as its library says."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from PIL import Image

from conceptviews.extraction.models.hugging_face import (
    imagenet_classes,
    named_classes,
    processor_preprocessing,
    timm_preprocessing,
)
from conceptviews.extraction.models.network import LoadOptions, Network, blamed_on
from conceptviews.extraction.models.pytorch.running import (
    EXAMPLES,
    Arguments,
    chosen_device,
    torch_network,
    unwrapped,
)
from conceptviews_shared.errors import BadInput
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.records import Notice
from conceptviews_shared.views.labels import OutputNames

_TO_TENSOR = Preprocessing(pixel_range=(0, 1))
# A random flip leaves an image as it is half of the time.
TRIES_FOR_CHANCE = 8
RANDOM_INPUT = Notice(
    code="random_input",
    message="The inputs change at random each time that they are loaded, as with the augmentation "
    "used in training. Some of the errors are then due to chance, and another run gives other "
    "results. Use the transform that you evaluate with.",
)


def loaded_network(
    model: Any, options: LoadOptions, transform: Any = None, fed: Preprocessing | None = None
) -> Network:
    """`module_network` for a model that we loaded, and so may move and lay out as is fastest."""
    model.to(device := chosen_device(options))
    if device.type == "cpu" or options.precision == "bfloat16":
        _lay_out(model, torch.channels_last)
        with suppress(BadInput):  # A model that calls `view` on a feature map refuses this layout.
            return module_network(model, options, transform, fed)
        _lay_out(model, torch.contiguous_format)
    return module_network(model, options, transform, fed)


def _lay_out(model: torch.nn.Module, layout: torch.memory_format) -> None:
    for each in model.modules():
        if isinstance(each, torch.nn.Conv2d):
            each.to(memory_format=layout)


def module_network(
    model: Any, options: LoadOptions, transform: Any = None, fed: Preprocessing | None = None
) -> Network:
    """`transform` is a function of an image, or a processor or tokenizer of Transformers.

    `fed` says in our options what it does, where that is known.
    """
    model, example = unwrapped(model), options.example
    if not isinstance(model, torch.nn.Module):
        raise BadInput(f"{options.name}: this is a {type(model).__name__}, not a torch.nn.Module")
    classes = own_classes(model)
    if is_tokenizer(transform) or (
        isinstance(example, list) and not transform and not _channels(model)
    ):
        encode = text_encoder(model, transform, options.name)
        texts = ["so " * words for words in range(EXAMPLES, 2 * EXAMPLES)]
        return torch_network(model, options, texts, encode, reads_texts=True, classes=classes)
    if isinstance(example, np.ndarray):
        # Token ids stay whole numbers, and bytes are pixels.
        whole = example.dtype.kind == "i"
        rows = example[:EXAMPLES].astype(np.int64 if whole else np.float32)
        if rows.ndim == 4 and rows.shape[1] != _channels(model) == rows.shape[3]:
            return torch_network(
                model, options, rows, _channels_first, input_shape=rows.shape[1:], classes=classes
            )
        return torch_network(model, options, rows, classes=classes)
    if not transform:
        transform, fed = own_transform(model)
    if hasattr(transform, "to_dict"):
        fed = processor_preprocessing(transform.to_dict())
    channels = _channels(model) or 3
    prepare = transform and image_transform(transform, options.name, channels if fed else None)
    if size := options.size or (fed and fed.size):
        shape = (channels, *size)
    elif prepare and isinstance(example, Image.Image):
        shape = prepare(example).shape
    else:
        raise BadInput(
            f"{options.name}: it does not say how its images are prepared. Give its transform, "
            "or --image-size and the other options for preprocessing"
        )
    network = torch_network(
        model,
        options,
        np.zeros((EXAMPLES, *shape), np.float32),
        preprocessing=fed or _TO_TENSOR.model_copy(update={"size": None if size else shape[1:]}),
        transform=prepare,
        classes=classes,
    )
    if (
        prepare
        and not fed
        and isinstance(example, Image.Image)
        and len({prepare(example).tobytes() for _ in range(TRIES_FOR_CHANCE)}) > 1
    ):
        return network.described_as(notices=[*network.tap.described.notices, RANDOM_INPUT])
    return network


def _channels_first(images: np.ndarray) -> Arguments:
    return Arguments((torch.tensor(images).permute(0, 3, 1, 2).contiguous(),))


def image_transform(
    transform: Any, name: str, channels: int | None = None
) -> Callable[[Image.Image], np.ndarray]:
    """From an image to an array, for a transform of torchvision or a processor."""

    def prepare(image: Image.Image) -> np.ndarray:
        with blamed_on(name, "its transform fails on an image"):
            made = transform(image.convert("L") if channels == 1 else image)
            values = np.asarray(made["pixel_values"][0] if isinstance(made, Mapping) else made)
        if isinstance(made, Image.Image):
            raise BadInput(f"{name}: its transform gives an image; end it with ToTensor()")
        return values

    return prepare


def is_tokenizer(transform: Any) -> bool:
    return hasattr(transform, "model_max_length")


def text_encoder(model: Any, tokenizer: Any, name: str) -> Callable[[list[str]], Arguments]:
    """Long texts are cut to what the model takes, as the pipeline does with `truncation=True`."""
    if tokenizer is None:
        if not getattr(model, "name_or_path", None):
            raise BadInput(f"{name}: to run it on texts, give its tokenizer as `transform`")
        from transformers import AutoTokenizer

        with blamed_on(name, "its tokenizer is not found", "Give it as `transform`"):
            tokenizer = AutoTokenizer.from_pretrained(model.name_or_path)
    positions = getattr(getattr(model, "config", None), "max_position_embeddings", 0)
    longest = min(tokenizer.model_max_length, positions) if positions > 0 else None
    fit = {"padding": True, "truncation": True, "max_length": longest, "return_tensors": "pt"}
    return lambda texts: Arguments(kwargs=dict(tokenizer(list(texts), **fit)))


def own_classes(model: Any) -> OutputNames | None:
    if config := getattr(model, "pretrained_cfg", None):
        # timm leaves ImageNet's names out, and takes 1,000 unnamed classes to be them.
        return named_classes(config) or imagenet_classes()
    return named_classes({"id2label": getattr(getattr(model, "config", None), "id2label", None)})


def own_transform(model: Any) -> tuple[Any, Preprocessing | None]:
    if getattr(model, "pretrained_cfg", None):
        from timm.data import create_transform, resolve_model_data_config

        config = resolve_model_data_config(model)
        return create_transform(**config), timm_preprocessing(config)
    if path := getattr(model, "name_or_path", None):
        from transformers import AutoImageProcessor

        with blamed_on(path, "its image processor is not found", "Give it as `transform`"):
            return AutoImageProcessor.from_pretrained(path), None
    return None, None


def _channels(model: torch.nn.Module) -> int | None:
    """Of the images that its first convolution takes, if it has one."""
    first = next((each for each in model.modules() if isinstance(each, torch.nn.Conv2d)), None)
    return None if first is None else 1 if first.in_channels == 1 else 3
