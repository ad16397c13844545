"""Finding a model's classes by the names that people give them."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import numpy as np

from conceptviews_shared.views.base import UNLABELLED, BaseView


def loosely(name: str) -> str:
    """A name without what people vary: letter case, spacing, and the form of a whole number."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"(?!^-\d)[\s_-]+", " ", re.sub(r"^0*(0|[1-9]\d*)(\.0+)?$", r"\1", name)).strip()


def nearest(name: str, among: Sequence[str]) -> str | None:
    by_loose_name = {loosely(other[:100]): other for other in among}
    close = difflib.get_close_matches(loosely(name[:100]), by_loose_name, n=1)
    return by_loose_name[close[0]] if close else None


class ClassNames:
    """A class goes by its name, by the folder of its images (often an id), and by its synonyms.

    >>> ClassNames(["tench", "white shark, Great White", "crane"]).find("great_white")
    [1]
    """

    def __init__(self, names: Sequence[str], folders: Mapping[int, str] | None = None) -> None:
        self.names = names
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._loose: dict[str, list[int]] = defaultdict(list)
        self._folder: dict[str, list[int]] = defaultdict(list)
        self._synonym: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(names):
            self._exact[name].append(index)
            self._loose[loosely(name)].append(index)
            for synonym in {loosely(each) for each in name.split(",")}:
                self._synonym[synonym].append(index)
        for index, folder in (folders or {}).items():
            self._folder[loosely(folder)].append(index)

    @classmethod
    def of(cls, view: BaseView) -> "ClassNames":
        if view.labels is None or view.objects is None:
            return cls(view.classes)
        labels, rows = np.unique(view.labels, return_index=True)
        folders = {
            label: PurePosixPath(view.objects[row]).parent.name
            for label, row in zip(labels.tolist(), rows.tolist(), strict=True)
            if label != UNLABELLED
        }
        one_each = len(set(folders.values()) - {""}) == len(folders)
        return cls(view.classes, folders if one_each else None)

    def find(self, name: str) -> list[int]:
        """The classes that go by this name. Two may share a name, but not a mere synonym."""
        if exact := self._exact.get(name):
            return exact
        if not (loose := loosely(name)):
            return []
        synonymous = self._synonym.get(loose, [])
        if synonymous and any(self.names[at] != self.names[synonymous[0]] for at in synonymous):
            synonymous = []
        return self._loose.get(loose) or self._folder.get(loose) or synonymous
