"""Which folders are the classes of the images or texts in them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from posixpath import commonpath, dirname

from conceptviews.extraction.data.images import is_image_name
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.splits import (
    doubts_about_classes,
    split_folders,
    splits_among,
    top_folders,
)
from conceptviews_shared.records import Notice, notice_of, some_of
from conceptviews_shared.views.view import UNLABELLED


@dataclass(frozen=True)
class ClassFolders:
    root: str
    """The folders that wrap all the rest, ending in `/` unless empty."""
    objects: list[str]
    """Paths below the root, sorted."""
    classes: list[str]
    labels: list[int]
    notices: list[Notice]


def find_classes(files: Iterable[str], folders: Iterable[str], name: str) -> ClassFolders:
    """Of the files that are named like images."""
    images: list[str] = []
    others: list[str] = []
    for file in sorted(files):
        (images if is_image_name(file) else others).append(file)
    if not images:
        held = f"it holds only {some_of(others)}" if others else "it is empty"
        raise BadInput(f"{name}: no images (JPEG, PNG, WebP, BMP, GIF, TIFF, ...); {held}")
    found = in_class_folders(images, folders)
    ignored = notice_of("ignored_files", "Ignored, as they are not named like images", others)
    return replace(found, notices=found.notices + ignored)


def in_class_folders(files: list[str], folders: Iterable[str]) -> ClassFolders:
    """`files` are sorted. `folders` are there for those that are empty."""
    root = _root(files)
    objects = [file.removeprefix(root) for file in files]
    below = [f"{folder.removeprefix(root)}/" for folder in folders if folder.startswith(root)]
    splits = split_folders(objects)
    holders = _holders_of_classes(objects, splits) if splits else [""]
    named = {
        name
        for holder in holders
        for name in top_folders(
            p.removeprefix(holder) for p in objects + below if p.startswith(holder)
        )
    }
    start = int(bool(splits))
    of_object = [next((f for f in path.split("/")[start:-1] if f in named), "") for path in objects]
    held = set(filter(None, of_object))
    filled = {folder for path in set(map(dirname, objects)) for folder in path.split("/")[start:]}
    empty = sorted(named - filled) if held else []
    classes = sorted([*held, *empty])
    places = {each: place for place, each in enumerate(classes)}
    loose = [path for path, each in zip(objects, of_object, strict=True) if held and not each]
    notices = [
        *notice_of("splits", "These folders are analysed together", splits if splits[1:] else []),
        *doubts_about_classes([] if splits else objects),
        *notice_of("labels", "Left unlabelled, as they lie in no class folder", loose),
        *notice_of("empty_classes", "Class folders that are empty", empty),
    ]
    labels = [places.get(each, UNLABELLED) for each in of_object]
    return ClassFolders(root, objects, classes, labels, notices)


def _holders_of_classes(objects: list[str], splits: list[str]) -> list[str]:
    """Where each split first branches: `train/train/` may wrap the classes, `test/images/` none."""
    known = splits_among(splits)
    holders = []
    for top, run in groupby(objects, lambda path: path.partition("/")[0]):
        if top in known and len(inside := set(map(dirname, run))) > 1:
            holders.append(f"{commonpath(inside)}/")
    return holders or [f"{split}/" for split in known]


def _root(files: list[str]) -> str:
    shared = commonpath([dirname(files[0]), dirname(files[-1])])
    if shared and all(file.count("/") == shared.count("/") + 1 for file in files):
        # All lie in one folder, which may be their class.
        shared = dirname(shared)
    return f"{shared}/" if shared else ""
