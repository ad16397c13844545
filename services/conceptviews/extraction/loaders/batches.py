"""Making batches of a data set's samples, and telling a batch's inputs from its labels."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, starmap
from numbers import Number
from operator import ge
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from PIL import Image
from torch.nn.utils.rnn import PackedSequence
from torch.utils.data import default_collate

from conceptviews.extraction.models.network import Transform, blamed_on
from conceptviews.extraction.models.pytorch.feeding import takes_any
from conceptviews.extraction.models.pytorch.running import Arguments
from conceptviews.extraction.models.pytorch.tracing import tensors_in
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.preprocessing import PAIR_COLUMNS, PAIR_SEPARATOR

_LABELS = ("label", "labels", "target", "targets", "y", "class", "category")
_INPUTS = ("image", "images", "img", "pixel_values", "x", "input", "inputs", "text", "sentence")


class Split(NamedTuple):
    inputs: Arguments | list[str]
    labels: Any = None
    label_key: str | None = None
    others: Mapping[str, Any] = {}
    """What else a dict holds."""
    input_keys: Collection[str] = ()


@dataclass(frozen=True)
class Splitter:
    """Takes batches apart for one model."""

    takes: Mapping[str, inspect.Parameter]
    """The parameters of its `forward`."""
    columns: Columns
    unwanted: set[str] = field(default_factory=set)
    """Keys that the model has rejected, although it takes `**kwargs`."""
    optional: int = 0
    """How many more items of a tuple are inputs than the model cannot do without."""

    def split(self, batch: Any) -> Split:
        if isinstance(batch, Mapping):
            return self._split_dict(batch)
        if isinstance(batch, PackedSequence):
            return Split(Arguments((batch,), names=tuple(self.takes)))
        if not isinstance(batch, list | tuple):
            return Split(Arguments((torch.as_tensor(batch),), names=tuple(self.takes)))
        if all(isinstance(each, str) for each in batch):
            return Split(list(batch))
        count = self._inputs_in(batch)
        several = Arguments(tuple(batch[:count]), names=tuple(self.takes))
        inputs = self.split(batch[0]).inputs if count == 1 else several
        return Split(inputs, batch[count] if batch[count:] else None)

    def _inputs_in(self, batch: Sequence[Any]) -> int:
        plain = [each for each in self.takes.values() if each.kind < each.VAR_POSITIONAL]
        count = max(1, sum(each.default is each.empty for each in plain))
        # In (ids, mask, labels) the mask is an input, and in (images, labels, indices) one is.
        while count < min(len(batch) - 1, len(self.takes)) and getattr(batch[count], "ndim", 0) > 1:
            count += 1
        return count + self.optional

    def fitted(self, batch: Any, outputs: int, changes_scores: Callable[[Self], bool]) -> Self:
        """The splitter that takes for a tuple's labels an item which fits the model's outputs.

        In (texts, lengths, labels), the lengths are an input even if the model can do without.
        """
        count = self._inputs_in(batch) if isinstance(batch, list | tuple) else 0
        if not count or len(batch) <= max(count, 2):
            return self
        values = list(map(_whole_numbers, batch))
        fits = [bool(each) and all(n < outputs for n in each) for each in values]
        # Indices may be small too, but they rise.
        is_label = [
            fit and any(starmap(ge, pairwise(v))) for fit, v in zip(fits, values, strict=True)
        ]
        spare = list(self.takes.values())[count : len(batch) - 1]
        wider = replace(self, optional=len(spare))
        takes_all = 0 < len(spare) == len(batch) - 1 - count and all(map(_is_optional, spare))
        if takes_all and (is_label if fits[count] else fits)[-1] and changes_scores(wider):
            if not fits[count]:
                return wider
            raise BadInput(
                f"a batch's item {count + 1} may be the labels or the model's `{spare[0].name}`. "
                "Leave out what is neither input nor label, or give dicts with a key 'label'"
            )
        if len(set(values[count])) > outputs and any(is_label[1:count]):
            raise BadInput(
                f"a batch must hold the model's inputs and then the labels, but its item "
                f"{count + 1} has more different values than the model has classes"
            )
        return self

    def _split_dict(self, batch: Mapping[str, Any]) -> Split:
        if absent := [key for key in self.columns.asked("label") if key not in batch]:
            raise BadInput(f"a batch has the keys {_listed(batch)}, and no {absent[0]!r}")
        label = next((k for k in (*self.columns.asked("label"), *_LABELS) if k in batch), None)
        rest = {key: value for key, value in batch.items() if key not in (*_LABELS, label)}
        further = {k: v for k, v in rest.items() if tensors_in(v) and k not in self.unwanted}
        further = further if takes_any(self.takes) else {}
        inputs: Arguments | list[str]
        if keys := [key for key in rest if key in self.takes]:
            inputs = Arguments(kwargs={key: rest[key] for key in keys} | further)
        elif "input_ids" in further or (further and len(self.takes) == 1):
            inputs = Arguments(kwargs=further)
        elif (keys := self._input_keys(rest))[1:]:
            between = PAIR_SEPARATOR if len(keys) == 2 else "\n"
            inputs = list(map(between.join, zip(*(rest[key] for key in keys), strict=True)))
        elif isinstance(inputs := self.split(rest[keys[0]]).inputs, Arguments):
            further.pop(keys[0], None)
            inputs = Arguments(inputs.args, {**inputs.kwargs, **further}, inputs.names)
        others = {key: value for key, value in rest.items() if key not in keys}
        return Split(inputs, batch.get(label or ""), label, others, keys)

    def _input_keys(self, batch: Mapping[str, Any]) -> list[str]:
        """Those of the input, where none is the name of a parameter."""
        usual = [*PAIR_COLUMNS, *([key] for key in _INPUTS), list(batch) if len(batch) == 1 else []]
        for keys in [self.columns.asked("text")] if self.columns.text else usual:
            if keys and all(key in batch for key in keys):
                return list(keys)
        raise BadInput(
            f"a batch has the keys {_listed(batch)}, and none is a parameter of the model's "
            "forward(); call the input 'image', 'text' or as that parameter, or name the text's "
            "keys in `columns`"
        )


def _whole_numbers(item: Any) -> list[int]:
    """Those of a tensor with one for each sample, and otherwise none."""
    is_column = isinstance(item, torch.Tensor) and item.shape[1:] in ((), (1,))
    return item.ravel().tolist() if is_column and not (item.float() % 1).any() else []


def _is_optional(parameter: inspect.Parameter) -> bool:
    """Whether it is an input that may be left out. Labels are none, though a loss takes them."""
    return parameter.default is None and parameter.name not in _LABELS


def _listed(batch: Mapping[str, Any]) -> str:
    return ", ".join(map(str, batch))


@dataclass
class Collator:
    """The `collate_fn` for a data set that comes without a loader."""

    tokenizer: Any = None
    """It pads tokens."""
    transform: Callable[[], Transform | None] = lambda: None
    """Gives the transform for samples that hold images. Only those look for one."""

    def __call__(self, samples: list[Any]) -> Any:
        if self.tokenizer and isinstance(samples[0], Mapping) and "input_ids" in samples[0]:
            samples = self._padded(samples)
        if not isinstance(samples[0], Mapping):
            return self._stacked(samples)
        columns = {key: [each[key] for each in samples] for key in samples[0]}
        # A column of facts may have empty cells, or dates, of which PyTorch makes no tensor.
        return {
            key: self._stacked(cells) if all(map(_is_stackable, cells)) else cells
            for key, cells in columns.items()
        }

    def _stacked(self, samples: list[Any]) -> Any:
        remedy = (
            "Give a DataLoader with your `collate_fn`, or for tokens the tokenizer as `transform`"
        )
        with blamed_on("the data", "its samples make no batch", remedy):
            return default_collate(list(map(self._ready, samples)))

    def _ready(self, sample: Any) -> Any:
        if isinstance(sample, Image.Image):
            if (prepare := self.transform()) is None:
                raise BadInput("the data set gives images, and no tensors; give a `transform`")
            return prepare(sample)
        if isinstance(sample, Mapping):
            return {key: self._ready(value) for key, value in sample.items()}
        if isinstance(sample, list) and _is_stackable(sample):
            return torch.tensor(sample)  # PyTorch would make a batch of each position.
        return tuple(map(self._ready, sample)) if isinstance(sample, tuple) else sample

    def _padded(self, samples: list[Any]) -> list[dict[str, Any]]:
        keys = [key for key in self.tokenizer.model_input_names if key in samples[0]]
        if len({len(each["input_ids"]) for each in samples}) == 1:
            return samples
        tokens = self.tokenizer.pad([{key: each[key] for key in keys} for each in samples])
        return [{**each, **{k: tokens[k][at] for k in tokens}} for at, each in enumerate(samples)]


def _is_stackable(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], Number | list) and _is_stackable(value[0])
    return isinstance(value, Number | np.ndarray | torch.Tensor | Image.Image | tuple)
