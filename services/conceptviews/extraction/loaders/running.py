"""Running a PyTorch model on a Dataset or DataLoader, and knowing which sample each row is."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from conceptviews.extraction.data.images import Batch, decode
from conceptviews.extraction.data.inventory import Inventory
from conceptviews.extraction.data.preprocessing import framing_of
from conceptviews.extraction.loaders.batches import Collator, Split, Splitter
from conceptviews.extraction.loaders.describing import Origins
from conceptviews.extraction.loaders.probing import Probe
from conceptviews.extraction.loaders.sampling import Loader, loader_of
from conceptviews.extraction.models.network import (
    LoadOptions,
    Network,
    Transform,
)
from conceptviews.extraction.models.pytorch import feeding
from conceptviews.extraction.models.pytorch.running import (
    EXAMPLES,
    Arguments,
    torch_network,
    unwrapped,
)
from conceptviews.extraction.passes import Pass, first_images, run_batches
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.views.building import as_array
from conceptviews_shared.views.labels import LabelledObjects, OutputNames, as_labels
from conceptviews_shared.views.view import UNLABELLED

PICTURE_BYTES = 2**28
_LARGEST_SIDE, _SMALLEST_SIDE = 256, 16
_REJECTED_KEY = re.compile(r"unexpected keyword argument '(\w+)'")
_STREAM = "the data is a stream, whose samples have no indices"
_REMEDY = "Give the samples as a list or an indexed Dataset, and keep their order in each batch"
_REORDERED = "the loader's `collate_fn` or `__iter__` reorders, drops or adds samples"


@dataclass
class ReportSamples:
    """What a report can show of objects that exist only as batches. At most one is filled."""

    files: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    pictures: list[np.ndarray] = field(default_factory=list)
    """Each is an array of one image."""

    def keep(self, inputs: Arguments | list[str], count: int | None, tokenizer: Any) -> None:
        if (texts := _texts_in(inputs, tokenizer)) or isinstance(inputs, list):
            self.texts += texts
        elif (
            not self.files and count and (x := inputs.tensors[0]).ndim == 4 and x.shape[1] in (1, 3)
        ):
            side = min(_LARGEST_SIDE, int((PICTURE_BYTES / count / x.shape[1]) ** 0.5))
            if side >= _SMALLEST_SIDE:
                self.pictures.extend(_small(x.detach().float(), side)[:, None])

    def reorder(self, order: np.ndarray) -> None:
        self.texts = [self.texts[at] for at in order] if len(self.texts) == len(order) else []
        whole = len(self.pictures) == len(order)
        self.pictures = [self.pictures[at] for at in order] if whole else []


class UserBatches:
    """A Dataset, a DataLoader or tensors, on which one model after another can be run."""

    def __init__(self, data: Any, columns: Columns | None = None) -> None:
        self._columns, self._collator = columns or Columns(), Collator()
        # The sampler is drawn from once, so that all models get the same rows.
        self._loader = loader_of(data, self._collator)
        self._runs: dict[Any, _Run] = {}

    def run(
        self,
        model: Network | torch.nn.Module,
        transform: Any,
        options: LoadOptions,
        classes: OutputNames | None,
        samples: ReportSamples | None,
        progress: Callable[[float, float | None], None],
    ) -> tuple[Network, Pass, Inventory]:
        """`classes` names the outputs, if the user has. `samples` gets what a report can show."""
        module = model.module if isinstance(model, Network) else unwrapped(model)
        if module is None:
            raise BadInput(f"{options.name}: only a PyTorch model takes a Dataset or a DataLoader")

        @cache
        def prepare() -> Transform | None:
            if isinstance(model, Network) and not transform:
                return model.transform
            return feeding.image_transform(module, options.name, transform)[0]

        own = model.tokenizer if isinstance(model, Network) else None
        loader, tokenizer = self._loader, transform if feeding.is_tokenizer(transform) else own
        self._collator.tokenizer, self._collator.transform = tokenizer, prepare
        we_pad = bool(tokenizer) and getattr(loader.source, "collate_fn", None) is self._collator
        if we_pad and getattr(tokenizer, "pad_token", None) is None:
            loader = loader.one_at_a_time()
        batches = loader.batches(loader.groups and loader.groups[:1])
        if (first := next(batches, None)) is None:
            raise BadInput("the data is empty")
        splitter = Splitter(inspect.signature(module.forward).parameters, self._columns)
        if not isinstance(model, Network):
            network = _network_for(module, transform, splitter, first, options)
        else:
            network = model
        run = self._runs[network.forward] = _Run(network, splitter, loader, tokenizer, prepare)
        if loader.groups:
            probe = Probe(network, splitter, loader)
            ordered, run.random = probe.ordered_loader(we_pad=we_pad), probe.is_random
            run.loader, run.unknown = ordered or loader, None if ordered else _REORDERED
        batches = run.loader.batches() if loader.groups else chain([first], batches)
        result = run.over(batches, classes, samples, options, progress)
        if run.unknown and any(each.labels != run.labels for each in self._runs.values()):
            raise BadInput(
                f"each model gets the samples in another order, and {run.unknown}. {_REMEDY}"
            )
        return result

    def require_row_identity(self) -> None:
        """Refuse to join a table to rows of which it is not known which samples they are."""
        if cause := next((run.unknown for run in self._runs.values() if run.unknown), None):
            raise BadInput(
                f"the labels or metadata cannot be matched to the rows, since {cause}. {_REMEDY}"
            )

    def inputs(self, network: Network, rows: Sequence[int]) -> Iterator[tuple[int, Any]]:
        """These rows again, each as a text or an array, for a network that `run` gave."""
        run = self._runs[network.forward]
        self._collator.tokenizer, self._collator.transform = run.tokenizer, run.prepare
        numbers: Sequence[int] = sorted(rows)
        if run.unknown:  # A generator is used up by now, and then there are none.
            batches, numbers = run.loader.batches(), range(max(rows) + 1)
        else:
            batches = run.loader.batches([[run.indices[row]] for row in numbers])
        inputs = (run.splitter.split(batch).inputs for batch in batches)
        objects = chain.from_iterable(_objects(each, run.tokenizer) for each in inputs)
        wanted = set(rows)
        return (pair for pair in zip(numbers, objects, strict=False) if pair[0] in wanted)


def _network_for(
    module: torch.nn.Module, transform: Any, splitter: Splitter, batch: Any, options: LoadOptions
) -> Network:
    """A module says what it takes only by running on a batch."""
    if isinstance(first := splitter.split(batch).inputs, list):
        return feeding.text_network(module, replace(options, example=first), transform)

    def traced(example: Arguments) -> Network:
        if feeding.is_tokenizer(transform) and "input_ids" in example.by_name:
            return feeding.text_network(module, options, transform, example)
        classes = feeding.own_classes(module)
        return torch_network(module, options, example, classes=classes)

    with suppress(BadInput):  # The first axis need not be that of the samples.
        return traced(first[:EXAMPLES])
    try:
        return traced(first[:])
    except BadInput as error:
        # A wrapper may hand its `**kwargs` to a model that takes only some of the keys.
        if not (key := _REJECTED_KEY.search(str(error))) or key[1] in splitter.unwanted:
            raise
        splitter.unwanted.add(key[1])
    return _network_for(module, transform, splitter, batch, options)


@dataclass
class _Run:
    """One model on the data."""

    network: Network
    splitter: Splitter
    loader: Loader
    tokenizer: Any
    prepare: Callable[[], Transform | None]
    unknown: str | None = _STREAM
    """Why it is not known which sample each row is."""
    random: bool = False
    """Whether samples change each time that they are loaded."""
    labels: list[Any] = field(default_factory=list)
    """Of the rows, as the data gave them."""

    @cached_property
    def indices(self) -> list[Any]:
        return sorted(chain(*self.loader.groups or ()))

    def over(
        self,
        batches: Iterator[Any],
        classes: OutputNames | None,
        samples: ReportSamples | None,
        options: LoadOptions,
        progress: Callable[[float, float | None], None],
    ) -> tuple[Network, Pass, Inventory]:
        """Run the model on all the batches, and put the rows in the data set's order."""
        count, indices, framing = len(self.indices) or None, self.indices, None
        origins = Origins.of(self.loader.dataset, None if self.unknown else indices)
        if samples and origins.files:
            # Where the files do not show what the model saw, the batches must.
            framing = self._framing(origins.files, options.settings.max_pixels)
            samples.files = origins.files if framing else []
        splits: list[Split] = []

        def inputs() -> Iterator[Batch]:
            for batch in map(self.splitter.split, batches):
                splits.append(_facts_of(batch))
                if samples:
                    samples.keep(batch.inputs, count, self.tokenizer)
                yield Batch(batch.inputs, {})

        done = run_batches(self.network, inputs(), 1, lambda rows: progress(rows, count))
        order = np.arange(len(done.activations))
        if not self.unknown and len(order) != count:
            self.unknown, origins = _REORDERED, replace(origins, rows=[])
            if samples:
                samples.files = []
        elif not self.unknown and (run := list(chain(*self.loader.groups or ()))) != indices:
            done = done.take(order := np.argsort(run))
            if samples:
                samples.reorder(order)
        known = classes or self.network.classes
        listed, names = self._inventory(origins, splits, order, known, done)
        network = replace(self.network, classes=names) if names else self.network
        return network, done.described_as(framing=framing), listed

    def _inventory(
        self,
        origins: Origins,
        splits: list[Split],
        order: np.ndarray,
        known: OutputNames | None,
        done: Pass,
    ) -> tuple[Inventory, OutputNames | None]:
        first, count, names = splits[0], len(order), None
        labelled = LabelledObjects([], np.full(count, UNLABELLED))
        if first.labels is not None:
            labels = np.concatenate([each.labels for each in splits])
            labels = as_labels(labels, count, "the data's labels")[order]
            self.labels = labels.tolist()
            outputs = done.outputs(self.network.class_view)
            labelled, names = origins.labelled(labels, first.label_key, known, outputs)
        columns = origins.columns({"label", first.label_key, *first.input_keys})
        if self.unknown:  # Then only the batches can say what belongs to which row.
            gathered: dict[str, list[Any]] = defaultdict(list)
            for title, cells in (item for each in splits for item in each.others.items()):
                gathered[title] += cells
            columns = {title: cells for title, cells in gathered.items() if len(cells) == count}
        objects = None if self.unknown else origins.names(self.indices)
        notices = [feeding.RANDOM_INPUT] if self.random else []
        cells = origins.as_cells(columns)
        has_order = not (self.loader.lists_a_shuffled_part or origins.is_permuted)
        return Inventory("the data", objects, labelled, notices, cells, has_order=has_order), names

    def _framing(self, files: list[str], max_pixels: int) -> Preprocessing | None:
        def read(row: int) -> Any:
            return decode(Path(files[row]).read_bytes(), max_pixels)

        images = list(first_images(read, min(len(files), feeding.TRIES_FOR_CHANCE)))
        seen = Probe(self.network, self.splitter, self.loader).alone(self.indices[: len(images)])
        return framing_of([(image, row[0]) for image, row in zip(images, seen, strict=False)])


def _facts_of(batch: Split) -> Split:
    """A copy of a batch's labels and of its single values, without its inputs."""
    lists = {
        key: values.tolist() if getattr(values, "ndim", 0) == 1 else values
        for key, values in batch.others.items()
    }
    others = {
        key: values
        for key, values in lists.items()
        if isinstance(values, list) and all(np.isscalar(each) or each is None for each in values)
    }
    labels = None if batch.labels is None else np.array(as_array("labels", batch.labels), ndmin=1)
    return batch._replace(inputs=[], labels=labels, others=others)


def _objects(inputs: Arguments | list[str], tokenizer: Any) -> list[Any]:
    if (texts := _texts_in(inputs, tokenizer)) or isinstance(inputs, list):
        return texts
    x = inputs.tensors[0].detach().cpu()
    return list((x.float() if x.is_floating_point() else x).numpy())


def _texts_in(inputs: Arguments | list[str], tokenizer: Any) -> list[str]:
    if isinstance(inputs, list):
        return inputs
    if tokenizer and "input_ids" in inputs.by_name:
        return tokenizer.batch_decode(inputs.by_name["input_ids"], skip_special_tokens=True)
    return []


def _small(images: torch.Tensor, side: int) -> np.ndarray:
    """As bytes, each between its own extremes, since their normalisation is not known."""
    if max(images.shape[2:]) > side:
        images = torch.nn.functional.adaptive_avg_pool2d(images, side)
    images = images - images.amin((1, 2, 3), keepdim=True)
    images = images * 255 / images.amax((1, 2, 3), keepdim=True).clamp(min=1e-12)
    return images.round().byte().cpu().numpy()
