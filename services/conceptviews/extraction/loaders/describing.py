"""What a data set says of its samples: their files, the names of classes, and other columns."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from operator import length_hint
from os.path import commonpath, relpath
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch.utils.data import ConcatDataset, Subset

from conceptviews_shared.views.class_names import loosely
from conceptviews_shared.views.labels import LabelledObjects, OutputNames
from conceptviews_shared.views.view import UNLABELLED

_IGNORED = -100  # The label that PyTorch's losses pass over.


@dataclass(frozen=True)
class Origins:
    """Where the rows of a view come from, inside any `Subset` and `ConcatDataset`."""

    dataset: Any
    """That of the first row."""
    rows: Sequence[tuple[Any, Any]]
    """Each one's data set and its index there. Empty where that is not known."""

    @classmethod
    def of(cls, dataset: Any, indices: Sequence[Any] | None) -> Self:
        rows = [_origin(dataset, index) for index in indices or ()]
        return cls(rows[0][0] if rows else _origin(dataset, 0)[0], rows)

    @cached_property
    def _parts(self) -> list[Any]:
        """The distinct data sets."""
        return list({id(dataset): dataset for dataset, _ in self.rows}.values())

    @cached_property
    def files(self) -> list[str]:
        """The path of each row, for a data set such as `ImageFolder`."""
        samples = self._stored("samples")
        if not all(isinstance(s, tuple) and isinstance(s[0], str | Path) for s in samples):
            return []
        return [str(each[0]) for each in samples]

    @property
    def is_permuted(self) -> bool:
        """Whether the rows are all of the data in another order, so that a table fits both."""
        is_all = len(self.rows) == sum(len(each) for each in self._parts if isinstance(each, Sized))
        return is_all and any(one is two and a > b for (one, a), (two, b) in pairwise(self.rows))

    def names(self, indices: Sequence[Any]) -> list[str] | None:
        """Paths, or else indices. None for a whole data set, whose rows need no names."""
        whole = len(self._parts) < 2
        if self.files:
            root = (whole and getattr(self.dataset, "root", None)) or commonpath(self.files)
            names = [Path(relpath(file, root or ".")).as_posix() for file in self.files]
        else:
            names = [str(index) for _, index in self.rows] if whole else list(map(str, indices))
        unnamed = names == list(map(str, range(len(names))))
        return None if unnamed or len(set(names)) < len(names) else names

    def labelled(
        self, labels: np.ndarray, key: str | None, known: OutputNames | None, outputs: int
    ) -> tuple[LabelledObjects, OutputNames | None]:
        """The labels, and the names of the model's outputs if the data set must give them.

        A model is trained on its data set's numbers, so these are its outputs. Only a model with
        `known` names may have been trained on others, and is then matched by name.
        """
        if labels.dtype.kind != "i":
            return LabelledObjects.of(labels), None
        counted = labels != _IGNORED
        labels = np.where(counted, labels, UNLABELLED)
        own = _classes_of(self.dataset, key)
        names, renumbered = self._classes_as_labelled(own, key, labels)
        lowest = 0 if known and str(UNLABELLED) in known.names else UNLABELLED
        fits = labels[counted].min(initial=0) >= lowest and labels.max() < outputs
        listed = [own.get(at, str(at)) for at in range(max([*own, labels.max()]) + 1 if own else 0)]
        if own and not renumbered and labels.min() >= UNLABELLED:
            theirs = [*enumerate(known.names), *enumerate(known.ids or ())] if known else []
            places = {(loosely(name), at) for at, name in theirs}
            mine = {(loosely(name), at) for at, name in own.items()}
            shared = not dict(places).keys().isdisjoint(dict(mine))
            # Where all names but one are in their places, that one has only been changed.
            if (
                (shared and len(mine - places) > 1)
                or not fits
                or (known and len(listed) != outputs)
            ):
                return LabelledObjects(listed, labels), None
        if fits and names and not known:
            named = [names.get(at, str(at)) for at in range(outputs)]
            return LabelledObjects(named, labels), OutputNames(names=named)
        # Numbers would be mistaken for the names of classes that are called by other numbers.
        if fits and known and any(map(str.isdecimal, known.names)):
            return LabelledObjects(known.names, labels), None
        found = LabelledObjects.of(labels[counted])
        labels[counted] = found.labels
        return replace(found, labels=labels), None

    def _classes_as_labelled(
        self, own: dict[int, str], key: str | None, labels: np.ndarray
    ) -> tuple[dict[int, str], bool]:
        """The name that each label stands for, and whether any class has got another number."""
        meant: dict[int, set[str]] = defaultdict(set)
        if change := getattr(self.dataset, "target_transform", None):
            with suppress(TypeError, ValueError, LookupError, RuntimeError):
                for number, name in own.items():
                    meant[int(change(number))].add(name)
        # A subclass or a `collate_fn` may renumber them too, which only the rows show.
        if own and (targets := self._stored("targets")):
            classes = {id(part): _classes_of(part, key) for part in self._parts}
            with suppress(TypeError, ValueError, LookupError):
                for (part, _), target, label in zip(self.rows, targets, labels, strict=True):
                    meant[int(label)].add(classes[id(part)][int(target)])
        meant.pop(UNLABELLED, None)
        if all(names == {own.get(number)} for number, names in meant.items()):
            return own, False
        return {number: min(names) for number, names in meant.items() if len(names) == 1}, True

    def columns(self, without: Collection[str | None]) -> dict[str, list[Any]]:
        """The plain columns of a `datasets.Dataset`, even those that its format leaves out."""
        if len(self._parts) != 1 or not hasattr(self.dataset, "select_columns"):
            return {}
        kinds = {title: type(each).__name__ for title, each in self.dataset.features.items()}
        titles = [t for t in kinds if kinds[t] in ("Value", "ClassLabel") and t not in without]
        table = self.dataset.with_format(None).select_columns(titles)
        return table[[index for _, index in self.rows]] if titles else {}

    def as_cells(self, columns: Mapping[str, Sequence[Any]]) -> dict[str, list[str]]:
        """Columns as a table spells them, with names for the numbers of a `ClassLabel`."""

        def cells(title: str) -> list[str]:
            names = _label_names(self.dataset, title)
            values = map(names.get, columns[title]) if names else columns[title]
            return ["" if value is None else str(value) for value in values]

        return {str(title): cells(title) for title in columns}

    def _stored(self, attribute: str) -> list[Any]:
        """Each row's entry in a list of its data set, or none if there is no such list."""
        for dataset in self._parts:
            values: Any = getattr(dataset, attribute, None)
            if not hasattr(values, "__len__") or len(values) != len(dataset):
                return []
            if isinstance(values, Mapping) or hasattr(values, "iloc"):
                return []
        return [getattr(dataset, attribute)[index] for dataset, index in self.rows]


def _origin(dataset: Any, index: Any) -> tuple[Any, Any]:
    if isinstance(dataset, Subset):
        return _origin(dataset.dataset, int(dataset.indices[index]))
    if isinstance(dataset, ConcatDataset):
        part = bisect_right(dataset.cumulative_sizes, index)
        return _origin(dataset.datasets[part], index - [0, *dataset.cumulative_sizes][part])
    return dataset, index


def _classes_of(dataset: Any, key: str | None) -> dict[int, str]:
    """A data set's names by its own numbers, before any `target_transform`."""
    if isinstance(numbers := getattr(dataset, "class_to_idx", None), Mapping):
        listed = getattr(dataset, "classes", ())
        # ImageNet's data set gives each class several names, and that of its folder.
        if not any(isinstance(each, tuple) for each in listed):
            return {int(number): str(name) for name, number in numbers.items()}
    listed = getattr(dataset, "wnids", getattr(dataset, "classes", ()))
    # Others keep the number of classes there, or each sample's class.
    names = list(map(str, listed)) if isinstance(listed, Collection) else []
    if names and (len(set(names)) == len(names) or len(names) != length_hint(dataset)):
        return dict(enumerate(names))
    # The collators of Transformers rename `label` to `labels`.
    return _label_names(dataset, key) or _label_names(dataset, key and key.removesuffix("s"))


def _label_names(dataset: Any, column: str | None) -> dict[int, str]:
    """The names of a `ClassLabel` column of a `datasets.Dataset`."""
    features = getattr(dataset, "features", None)
    feature = features.get(column) if isinstance(features, Mapping) else None
    return dict(enumerate(getattr(feature, "names", ())))
