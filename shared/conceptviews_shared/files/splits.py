"""Which of a data set's top folders are its splits, and not its classes."""

import re
from collections.abc import Collection, Iterable
from typing import Literal, get_args

SplitKind = Literal["train", "test", "val", "eval", "dev"]

_SPLIT = re.compile(
    r"(?<![a-z])(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval)([ _-]?(set|data))?(?![a-z])",
    re.IGNORECASE | re.ASCII,
)


def top_folders(paths: Iterable[str]) -> list[str]:
    return sorted({path.partition("/")[0] for path in paths if "/" in path})


def splits_among(folders: Collection[str]) -> dict[str, SplitKind]:
    """A longer name counts only where all the folders are splits, and not all of one kind.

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
    if len(kinds) == len(folders) and len(set(kinds.values())) > 1:
        return kinds
    return {folder: kind for folder, kind in kinds.items() if _SPLIT.fullmatch(folder)}
