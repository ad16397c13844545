"""How a PyTorch module is fed: by the caller's transform, or else as its library says."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from PIL import Image

from conceptviews.extraction.data.images import as_opened
from conceptviews.extraction.models import hugging_face
from conceptviews.extraction.models.network import (
    LoadOptions,
    Network,
    Transform,
    blamed_on,
    differ,
)
from conceptviews.extraction.models.pytorch.running import (
    EXAMPLES,
    Arguments,
    adopt,
    chosen_device,
    torch_network,
    unwrapped,
)
from conceptviews_shared.errors import BadInput
from conceptviews_shared.preprocessing import PAIR_SEPARATOR, Preprocessing
from conceptviews_shared.records import Notice

_TO_TENSOR = Preprocessing(pixel_range=(0, 1))
_SHORTEST_PROBE = "The dog never runs here."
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
    adopt(model, options)
    if chosen_device(options).type == "cpu" or options.precision == "bfloat16":
        _lay_out(model, torch.channels_last)
        with suppress(BadInput):  # A model that calls `view` on a feature map refuses this layout.
            return module_network(model, options, transform, fed)
        _lay_out(model, torch.contiguous_format)
    return module_network(model, options, transform, fed)


def _lay_out(model: torch.nn.Module, layout: torch.memory_format) -> None:
    for each in model.modules():
        if isinstance(each, torch.nn.Conv2d) and not torch.nn.parameter.is_lazy(each.weight):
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
    if is_tokenizer(transform) or (
        isinstance(example, list) and not transform and not _channels(model)
    ):
        return text_network(model, options, transform)
    if isinstance(example, np.ndarray):
        # Token ids stay whole numbers, and bytes are pixels.
        whole = example.dtype.kind == "i"
        rows = example[:EXAMPLES].astype(np.int64 if whole else np.float32)
        if rows.ndim == 4 and rows.shape[1] != _channels(model) == rows.shape[3]:
            return torch_network(model, options, rows, _channels_first, input_shape=rows.shape[1:])
        return torch_network(model, options, rows)
    prepare, fed = image_transform(model, options.name, transform, fed)
    channels = _channels(model) or 3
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
    model: Any, name: str, transform: Any = None, fed: Preprocessing | None = None
) -> tuple[Transform | None, Preprocessing | None]:
    """The given transform or else the model's own, and what it does where that is known."""
    if not transform and getattr(model, "pretrained_cfg", None):
        from timm.data import create_transform, resolve_model_data_config

        config = resolve_model_data_config(model)
        transform, fed = create_transform(**config), hugging_face.timm_preprocessing(config)
    elif not transform and getattr(model, "name_or_path", None):
        transform = hugging_face.saved_processor(model.name_or_path, name)
    if not (fed or hasattr(transform, "to_dict")):
        return transform and partial(_as_user_would, transform, name, _channels(model)), None
    prepare = hugging_face.library_transform(transform, name, _channels(model))
    return prepare, fed or hugging_face.measured_preprocessing(transform, prepare)


def _as_user_would(transform: Any, name: str, channels: int | None, image: Image.Image) -> Any:
    """Transform an image as the user's data set would open it, in a way that fits the model."""
    ways = as_opened(image)
    for opened in ways if ways[1:] else ():
        with suppress(BadInput):
            values = hugging_face.transformed(opened, transform, name)
            if channels in (len(values), None):
                return values
    return hugging_face.transformed(ways[0], transform, name)


def is_tokenizer(transform: Any) -> bool:
    return hasattr(transform, "model_max_length")


def text_network(
    model: Any, options: LoadOptions, tokenizer: Any, example: Arguments | None = None
) -> Network:
    """A network that takes lists of texts, each of which gets the answer that it would get alone.

    Texts are padded on a side where that is seen to change nothing, or else run one at a time.
    """
    if tokenizer is None:
        if not getattr(model, "name_or_path", None):
            raise BadInput(f"{options.name}: to run it on texts, give its tokenizer as `transform`")
        tokenizer = hugging_face.saved_tokenizer(model.name_or_path, options.name)
    fit = {"truncation": True, "max_length": _longest(model, tokenizer), "return_tensors": "pt"}
    takes = inspect.signature(model.forward).parameters

    def encode(texts: list[str], side: str | None = None) -> Arguments:
        firsts, seconds = zip(*map(_sentences, texts), strict=True)
        pairs = list(seconds) if all(seconds) else None
        tokens = tokenizer(list(firsts), pairs, padding=bool(side), padding_side=side, **fit)
        return Arguments(kwargs={k: v for k, v in tokens.items() if k in takes or takes_any(takes)})

    texts = options.example if isinstance(options.example, list) else []
    probe = max([_SHORTEST_PROBE, *(_sentences(text)[0] for text in texts)], key=len)
    probes = [probe[:3], probe[: len(probe) // 2], probe]
    network = torch_network(model, options, example or probes[-1:], encode, reads_texts=True)

    def pooled(arguments: Arguments) -> tuple[np.ndarray, np.ndarray]:
        values, output = network.forward(arguments)
        values = values.reshape(len(values), -1, values.shape[-1]).mean(axis=1)
        return values, output.reshape(len(values), *output.shape[1:] or [-1])

    def one_at_a_time(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        values, outputs = zip(*(pooled(encode([text])) for text in texts), strict=True)
        return np.concatenate(values), np.concatenate(outputs)

    @cache
    def harmless_side() -> str | None:
        alone, share = one_at_a_time(probes), max(1e-3, 2 * network.rounding)
        for side in ("right", "left"):
            with suppress(BadInput), blamed_on(options.name, "it takes no padding"):
                both = zip(alone, pooled(encode(probes, side)), strict=True)
                if not any(differ(*each, share) for each in both):
                    return side
        return None

    def forward(batch: list[str] | Arguments) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(batch, Arguments):
            return network.forward(batch)
        alike = len({bool(_sentences(text)[1]) for text in batch}) == 1
        side = harmless_side() if alike else None
        return pooled(encode(batch, side)) if side else one_at_a_time(batch)

    return replace(network, forward=forward, tokenizer=tokenizer)


def takes_any(parameters: Mapping[str, inspect.Parameter]) -> bool:
    """Whether a function has `**kwargs`."""
    return any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _sentences(text: str) -> tuple[str, str]:
    first, _, second = text.partition(PAIR_SEPARATOR)
    return first, second


def _longest(model: Any, tokenizer: Any) -> int | None:
    """The most tokens that a model takes. None leaves the limit to the tokenizer."""
    positions = getattr(getattr(model, "config", None), "max_position_embeddings", None) or 0
    for name, layer in model.named_modules():
        # RoBERTa and its kin count positions from the one after the padding token's.
        if name.endswith("position_embeddings") and getattr(layer, "padding_idx", None) is not None:
            positions = len(layer.weight) - layer.padding_idx - 1
    return min(tokenizer.model_max_length, positions) if positions > 0 else None


def _channels(model: torch.nn.Module) -> int | None:
    """Of the images that its first convolution takes, if it has one."""
    first = next((each for each in model.modules() if isinstance(each, torch.nn.Conv2d)), None)
    if first is None or torch.nn.parameter.is_lazy(first.weight):
        return None
    return channels if (channels := first.weight.shape[1] * first.groups) in (1, 4) else 3
