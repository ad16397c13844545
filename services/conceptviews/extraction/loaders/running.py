"""Running a PyTorch model on a Dataset or DataLoader, and knowing which sample each row is."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from conceptviews.extraction.data.batching import Batch
from conceptviews.extraction.data.images import Images, first_images
from conceptviews.extraction.data.inventory import Inventory
from conceptviews.extraction.data.listing import ImageFiles, from_disk
from conceptviews.extraction.data.preprocessing import framing_of
from conceptviews.extraction.forward import checked_activations
from conceptviews.extraction.loaders.batches import Collator, Split, Splitter
from conceptviews.extraction.loaders.describing import Origins
from conceptviews.extraction.loaders.probing import Probe
from conceptviews.extraction.loaders.sampling import Loader, loader_of
from conceptviews.extraction.models.network import LoadOptions, Network, Transform, differ
from conceptviews.extraction.models.pytorch import feeding
from conceptviews.extraction.models.pytorch.running import (
    EXAMPLES,
    Arguments,
    as_numpy,
    torch_network,
    unwrapped,
)
from conceptviews.extraction.passes import Pass, run_batches
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.views.building import as_array
from conceptviews_shared.views.labels import LabelledObjects, OutputNames, as_labels

PICTURE_BYTES = 2**28
_LARGEST_SIDE, _SMALLEST_SIDE = 256, 16
_REJECTED_KEY = re.compile(r"unexpected keyword argument '(\w+)'")
_STREAM = "the data is a stream, whose samples have no indices"
_REMEDY = "Give the samples as a list or an indexed Dataset, and keep their order in each batch"
_REORDERED = "the loader's `collate_fn` or `__iter__` reorders, drops or adds samples"


Shown = ImageFiles | list[str] | np.ndarray | None
"""What a report can show of the rows: their files, their texts or small pictures."""


@dataclass
class UserBatches:
    """A Dataset, a DataLoader or tensors, on which one model after another can be run."""

    data: Any
    is_shown: bool
    """Whether a report will show its images or texts, which must then be kept."""
    runs: dict[Hashable, "Run"] = field(default_factory=dict)
    """Each model's, by the key that `prepare` was given."""

    @cached_property
    def _loader(self) -> Loader:
        """The sampler is drawn from once, so that all models get the same rows."""
        return loader_of(self.data)

    def prepare(
        self, key: Hashable, model: Any, transform: Any, options: LoadOptions, columns: Columns
    ) -> "Run":
        """Fit a network or a module to the data, and find a way to load its samples in order."""
        network = model if isinstance(model, Network) else None
        if (module := network.module if network else unwrapped(model)) is None:
            raise BadInput(f"{options.name}: only a PyTorch model takes a Dataset or a DataLoader")

        @cache
        def image_transform() -> Transform | None:
            if network and not transform:
                return network.transform
            return feeding.image_transform(module, options.name, transform)[0]

        tokenizer = transform if feeding.is_tokenizer(transform) else network and network.tokenizer
        loader = self._loader.collated_by(Collator(tokenizer, image_transform))
        we_pad = bool(tokenizer) and loader.is_ours
        if we_pad and getattr(tokenizer, "pad_token", None) is None:
            loader = loader.one_at_a_time()
        batches = loader.batches(loader.groups and loader.groups[:1])
        if (first := next(batches, None)) is None:
            raise BadInput("the data is empty")
        splitter = Splitter(inspect.signature(module.forward).parameters, columns)
        fitted = network or _network_for(module, transform, splitter, first, options)

        def changes_scores(wider: Splitter) -> bool:
            with suppress(BadInput):
                both = (
                    checked_activations(fitted, s.split(first).inputs) for s in (splitter, wider)
                )
                plain, fed = (each.output for each in both)
                return differ(plain, fed, fitted.rounding)
            return False

        if head := fitted.class_view:
            splitter = splitter.fitted(first, len(head.bias), changes_scores)
        if splitter.optional and not network:
            fitted = _network_for(module, transform, splitter, first, options)
        run = self.runs[key] = Run(fitted, splitter, loader, tokenizer, chain([first], batches))
        if loader.groups:
            probe = Probe(fitted, splitter, loader)
            ordered, run.is_random = probe.ordered_loader(we_pad=we_pad), probe.is_random
            run.loader, run.unknown = ordered or loader, None if ordered else _REORDERED
            run.batches = run.loader.batches()
        return run

    def check_rows(self, *, has_tables: bool) -> None:
        """Where it is not known which sample each row is, refuse to pair rows with anything."""
        runs = list(self.runs.values())
        if not (cause := next((run.unknown for run in runs if run.unknown), None)):
            return
        if any(run.labels != runs[0].labels for run in runs):
            raise BadInput(f"each model gets the samples in another order, and {cause}. {_REMEDY}")
        if has_tables:
            raise BadInput(
                f"the labels, metadata or groups cannot be matched to the rows, since {cause}. "
                f"{_REMEDY}"
            )


def _network_for(
    module: torch.nn.Module, transform: Any, splitter: Splitter, batch: Any, options: LoadOptions
) -> Network:
    """A module says what it takes only by running on a batch."""
    if isinstance(first := splitter.split(batch).inputs, list):
        return feeding.text_network(module, replace(options, example=first), transform)

    def traced(example: Arguments) -> Network:
        if feeding.is_tokenizer(transform) and "input_ids" in example.by_name:
            return feeding.text_network(module, options, transform, example)
        return torch_network(module, options, example)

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
class Run:
    """One model on the data."""

    network: Network
    splitter: Splitter
    loader: Loader
    tokenizer: Any
    batches: Iterator[Any]
    """All of them, for `extract`. A stream may give them only once."""
    unknown: str | None = _STREAM
    """Why it is not known which sample each row is."""
    is_random: bool = False
    """Whether samples change each time that they are loaded."""
    labels: list[Any] = field(default_factory=list)
    """Of the rows, as the data gave them."""

    def extract(
        self,
        classes: OutputNames | None,
        is_shown: bool,
        max_pixels: int,
        progress: Callable[[float, float | None], None],
    ) -> tuple[Pass, Inventory, Shown]:
        """Run the model on all the batches, and put the rows in the data set's order."""
        count = len(self.loader.indices) or None
        origins = Origins.of(self.loader.dataset, None if self.unknown else self.loader.indices)
        files = ImageFiles([*map(Path, origins.files)] if is_shown else [], from_disk)
        # Where the files do not show what the model saw, the batches must.
        framing = self._framing(files.decoded(max_pixels)) if files.files else None
        splits: list[Split] = []
        shown: list[Any] = []

        def inputs() -> Iterator[Batch]:
            for batch in map(self.splitter.split, self.batches):
                splits.append(_facts_of(batch))
                if is_shown and not framing:
                    shown.extend(self._texts_in(batch.inputs) or _pictures(batch.inputs, count))
                yield Batch(batch.inputs)

        done = run_batches(self.network, inputs(), 1, lambda rows: progress(rows, count))
        order = np.arange(len(done.activations))
        if not self.unknown and len(order) != count:
            self.unknown, origins = _REORDERED, replace(origins, rows=[])
        elif not self.unknown and (ran := [*chain(*self.loader.groups or ())]) != sorted(ran):
            done = done.take(order := np.argsort(ran))
        listed = self._inventory(origins, splits, order, classes or self.network.classes, done)
        content = files if framing and not self.unknown else _in_order(shown, order)
        return done.described_as(framing=framing), listed, content

    def inputs(self, rows: Sequence[int]) -> Iterator[tuple[int, Any]]:
        """These rows again, each as a text or an array."""
        numbers: Sequence[int] = sorted(rows)
        if self.unknown:  # A generator is used up by now, and then there are none.
            batches, numbers = self.loader.batches(), range(max(rows) + 1)
        else:
            batches = self.loader.batches([[self.loader.indices[row]] for row in numbers])
        inputs: Iterator[Any] = (self.splitter.split(batch).inputs for batch in batches)
        objects = chain.from_iterable(self._texts_in(x) or as_numpy(x.tensors[0]) for x in inputs)
        wanted = set(rows)
        return (pair for pair in zip(numbers, objects, strict=False) if pair[0] in wanted)

    def _inventory(
        self,
        origins: Origins,
        splits: list[Split],
        order: np.ndarray,
        known: OutputNames | None,
        done: Pass,
    ) -> Inventory:
        """It also gives the network the data set's names of classes, if it needs them."""
        first, count = splits[0], len(order)
        labelled = LabelledObjects.unlabelled(count)
        if first.labels is not None:
            labels = np.concatenate([each.labels for each in splits])
            labels = as_labels(labels, count, "the data's labels")[order]
            self.labels, head = labels.tolist(), self.network.class_view
            outputs = len(head.bias) if head else np.asarray(done.logits).shape[1]
            labelled, names = origins.labelled(labels, first.label_key, known, outputs)
            self.network = replace(self.network, classes=names or self.network.classes)
        columns = origins.columns({"label", first.label_key, *first.input_keys})
        if self.unknown:  # Then only the batches can say what belongs to which row.
            gathered: dict[str, list[Any]] = defaultdict(list)
            for title, cells in (item for each in splits for item in each.others.items()):
                gathered[title] += cells
            columns = {title: cells for title, cells in gathered.items() if len(cells) == count}
        objects = None if self.unknown else origins.names(self.loader.indices)
        notices = [feeding.RANDOM_INPUT] if self.is_random else []
        cells = origins.as_cells(columns)
        has_order = not (self.loader.lists_a_shuffled_part or origins.is_permuted)
        return Inventory("the data", objects, labelled, notices, cells, has_order=has_order)

    def _framing(self, files: Images) -> Preprocessing | None:
        images = list(first_images(replace(files, count=min(len(files), feeding.TRIES_FOR_CHANCE))))
        probe = Probe(self.network, self.splitter, self.loader)
        seen = probe.alone(self.loader.indices[: len(images)])
        return framing_of([(image, row[0]) for image, row in zip(images, seen, strict=False)])

    def _texts_in(self, inputs: Arguments | list[str]) -> list[str]:
        if isinstance(inputs, list):
            return inputs
        if self.tokenizer and (ids := inputs.by_name.get("input_ids")) is not None:
            return self.tokenizer.batch_decode(ids, skip_special_tokens=True)
        return []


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


def _pictures(inputs: Any, count: int | None) -> list[np.ndarray]:
    """A batch's images, if it has any, so small that `count` of them fit into memory.

    They become bytes, each between its own extremes, since their normalisation is not known.
    """
    if not (count and (images := inputs.tensors[0]).ndim == 4 and images.shape[1] in (1, 3)):
        return []
    side = min(_LARGEST_SIDE, int((PICTURE_BYTES / count / images.shape[1]) ** 0.5))
    if side < _SMALLEST_SIDE:
        return []
    images = images.detach().float()
    if max(images.shape[2:]) > side:
        images = torch.nn.functional.adaptive_avg_pool2d(images, side)
    images = images - images.amin((1, 2, 3), keepdim=True)
    images = images * 255 / images.amax((1, 2, 3), keepdim=True).clamp(min=1e-12)
    return list(images.round().byte().cpu().numpy())


def _in_order(shown: list[Any], order: np.ndarray) -> Shown:
    """Texts, or pictures of one size, if there is one for each row."""
    if len(shown) != len(order) or len({getattr(each, "shape", ()) for each in shown}) > 1:
        return None
    rows = [shown[at] for at in order]
    return rows if isinstance(rows[0], str) else np.stack(rows)
