"""A PyTorch model on the batches of a Dataset or DataLoader."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from conceptviews.extraction.data.images import Batch, decode
from conceptviews.extraction.data.inventory import Inventory
from conceptviews.extraction.data.preprocessing import framing_of
from conceptviews.extraction.models.network import LoadOptions, Network
from conceptviews.extraction.models.pytorch.feeding import (
    image_transform,
    is_tokenizer,
    module_network,
    own_classes,
    own_transform,
)
from conceptviews.extraction.models.pytorch.running import (
    EXAMPLES,
    Arguments,
    torch_network,
    unwrapped,
)
from conceptviews.extraction.passes import Pass, first_images, run_batches
from conceptviews.extraction.torch_data import OrderedData, collating, ordered
from conceptviews_shared.errors import BadInput
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.views.labels import OutputNames

PICTURE_BYTES = 2**28
_LARGEST_SIDE, _SMALLEST_SIDE = 256, 16


@dataclass
class ReportSamples:
    """What a report can show of objects that exist only as batches. At most one is filled."""

    files: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    pictures: list[np.ndarray] = field(default_factory=list)

    def keep(self, inputs: Arguments | list[str], count: int | None, tokenizer: Any) -> None:
        if (texts := texts_in(inputs, tokenizer)) or isinstance(inputs, list):
            self.texts += texts
        elif (
            not self.files and count and (x := inputs.tensors[0]).ndim == 4 and x.shape[1] in (1, 3)
        ):
            side = min(_LARGEST_SIDE, int((PICTURE_BYTES / count / x.shape[1]) ** 0.5))
            if side >= _SMALLEST_SIDE:
                self.pictures.append(_small(x.detach().float(), side))


def texts_in(inputs: Arguments | list[str], tokenizer: Any) -> list[str]:
    if isinstance(inputs, list):
        return inputs
    if is_tokenizer(tokenizer) and "input_ids" in inputs.by_name:
        return tokenizer.batch_decode(inputs.by_name["input_ids"], skip_special_tokens=True)
    return []


def ordered_for(
    model: Network | torch.nn.Module,
    data: Any,
    transform: Any,
    options: LoadOptions,
    rows: list[int] | None = None,
) -> tuple[torch.nn.Module, OrderedData]:
    module = model.module if isinstance(model, Network) else unwrapped(model)
    if module is None:
        raise BadInput(f"{options.name}: only a PyTorch model takes a Dataset or a DataLoader")

    @cache  # Only a data set of images needs one, and looking for it may fail.
    def preparing() -> Any:
        if isinstance(model, Network) and not transform:
            return model.transform
        found = transform or own_transform(module)[0]
        return found and image_transform(found, options.name)

    tokenizer = transform if is_tokenizer(transform) else None
    return module, ordered(data, collating(preparing, tokenizer), rows)


def network_for(
    model: Network | torch.nn.Module,
    first: Arguments | list[str],
    transform: Any,
    options: LoadOptions,
) -> Network:
    if isinstance(model, Network):
        return model
    if isinstance(first, list):
        return module_network(model, replace(options, example=first), transform)
    classes = own_classes(unwrapped(model))
    return torch_network(model, options, first.first(EXAMPLES), classes=classes)


def run_on_batches(
    model: Network | torch.nn.Module,
    data: Any,
    transform: Any,
    options: LoadOptions,
    named: bool,
    exhibits: ReportSamples | None,
    progress: Callable[[float, float | None], None],
) -> tuple[Network, Pass, Inventory]:
    """`named` says whether the user has named the model's classes."""
    module, loaded = ordered_for(model, data, transform, options)
    count = (loaded.indices and len(loaded.indices)) or None
    if (first := next(inputs := loaded.inputs(module), None)) is None:
        raise BadInput("the data is empty")
    network, framing = network_for(model, first, transform, options), None
    if exhibits and loaded.files and isinstance(first, Arguments):
        # Where the files do not show what the model saw, the batches must.
        framing = _framing(loaded.files, first.tensors[0], options.settings.max_pixels)
        exhibits.files = loaded.files if framing else []

    def batches() -> Iterator[Batch]:
        for each in chain([first], inputs):
            if exhibits:
                exhibits.keep(each, count, transform)
            yield Batch(each, {})

    done = run_batches(network, batches(), 1, lambda rows: progress(rows, count))
    outputs = done.outputs(network.class_view)
    # A model is trained on its data set's numbers, so where it has no names it takes those.
    takes_names = not (network.classes or named) and len(loaded.classes) == outputs
    listed = loaded.inventory(
        len(done.activations), by_name=bool(loaded.classes) and not takes_names
    )
    if takes_names:
        network = replace(network, classes=OutputNames(names=loaded.classes))
    return network, done.described_as(framing=framing), listed


def _framing(files: list[str], batch: torch.Tensor, max_pixels: int) -> Preprocessing | None:
    images = first_images(lambda at: decode(Path(files[at]).read_bytes(), max_pixels), len(batch))
    return framing_of(list(zip(images, batch.detach().float().cpu().numpy(), strict=False)))


def _small(images: torch.Tensor, side: int) -> np.ndarray:
    """As bytes, each between its own extremes, since their normalisation is not known."""
    if max(images.shape[2:]) > side:
        images = torch.nn.functional.adaptive_avg_pool2d(images, side)
    images = images - images.amin((1, 2, 3), keepdim=True)
    images = images * 255 / images.amax((1, 2, 3), keepdim=True).clamp(min=1e-12)
    return images.round().byte().cpu().numpy()
