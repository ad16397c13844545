"""Which of a data set's top folders are its splits, and not its classes."""

import re
from collections.abc import Collection, Iterable
from posixpath import dirname
from typing import Literal, get_args

from conceptviews_shared.records import Notice, some_of

SplitKind = Literal["train", "test", "val", "eval", "dev"]

_SPLIT = re.compile(
    r"(?<![a-z])(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval)([ _-]?(set|data))?(?![a-z])",
    re.IGNORECASE | re.ASCII,
)


def top_folders(paths: Iterable[str]) -> list[str]:
    return sorted({path.partition("/")[0] for path in paths if "/" in path})


def splits_among(folders: Collection[str]) -> dict[str, SplitKind]:
    """A longer name counts only where half of the folders are splits, and not all of one kind.

    >>> splits_among(["seg_train", "Validation set"])
    {'seg_train': 'train', 'Validation set': 'val'}
    >>> splits_among(["toy train", "steam train"])
    {}
    """
    kinds = {
        folder: kind
        for folder in folders
        if (match := _SPLIT.search(folder))
        for kind in get_args(SplitKind)
        if match[0].lower().startswith(kind)
    }
    if 2 * len(kinds) >= len(folders) and len(set(kinds.values())) > 1:
        return kinds
    return {folder: kind for folder, kind in kinds.items() if _SPLIT.fullmatch(folder)}


def split_folders(files: Iterable[str]) -> list[str]:
    """All the top folders if they are splits, and none if they are classes.

    Two kinds of split, or one that holds several folders, show that the classes lie further down,
    whatever few folders stand beside them.

    >>> split_folders(["seg_train/cat/1.png", "seg_train/dog/2.png", "seg_test/3.png", "new/4.png"])
    ['new', 'seg_test', 'seg_train']
    >>> split_folders(["train/day/1.png", "train/night/2.png", "truck/red/3.png"])
    []
    """
    below = _folders_below(files)
    kinds = splits_among(below)
    held = set().union(*(below[top] for top in kinds))
    # Where "train" is a class with subfolders, the other classes have subfolders of their own.
    alike = len(kinds) > 1 or all(each & held or not each for each in below.values())
    sure = (len(held) > 1 and alike) or len(set(kinds.values())) > 1
    beside_strays = sure and len(below) <= 3 * len(kinds)
    return sorted(below) if len(kinds) == len(below) or beside_strays else []


def doubts_about_classes(files: Iterable[str]) -> list[Notice]:
    """`fold1/cat` beside `fold2/cat` looks just like `cat/day` beside `dog/day`, so say it."""
    nested = {top: inner for top, inner in _folders_below(files).items() if len(inner) > 1}
    if len(nested) < 2 or len(common := set.intersection(*nested.values())) < 2:
        return []
    message = (
        f"The folders {some_of(sorted(nested))} are taken for classes, though each holds "
        f"{some_of(sorted(common))}. If those are the classes, give just one of the folders."
    )
    return [Notice(code="nested_classes", message=message)]


def _folders_below(files: Iterable[str]) -> dict[str, set[str]]:
    below: dict[str, set[str]] = {}
    for top, _, inner in (folder.partition("/") for folder in set(map(dirname, files)) if folder):
        below.setdefault(top, set()).update([inner] if inner else [])
    return below
