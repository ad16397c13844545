"""Which files are images, and which folders are their classes."""

from collections.abc import Iterable
from dataclasses import dataclass
from posixpath import commonpath, dirname

from conceptviews.extraction.data.images import SUFFIXES
from conceptviews.extraction.notices import listing, some_of
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.splits import splits_among, top_folders
from conceptviews_shared.messages.base import Notice
from conceptviews_shared.views.view import UNLABELLED


@dataclass(frozen=True)
class ImageFolders:
    root: str
    """The folders that wrap all the rest, ending in `/` unless empty."""
    objects: list[str]
    """Paths below the root, sorted."""
    classes: list[str]
    labels: list[int]
    empty_classes: list[str]
    notices: list[Notice]


def find_classes(files: Iterable[str], folders: Iterable[str], name: str) -> ImageFolders:
    images: list[str] = []
    others: list[str] = []
    for file in sorted(files):
        (images if f".{file.rpartition('.')[2].lower()}" in SUFFIXES else others).append(file)
    if not images:
        found = f"it holds only {some_of(others)}" if others else "it is empty"
        raise BadInput(f"{name}: no images (JPEG, PNG, WebP, BMP, GIF, TIFF, ...); {found}")
    root = _root(images)
    objects = [image.removeprefix(root) for image in images]
    below = [folder.removeprefix(root) for folder in folders if folder.startswith(root)]
    tops = top_folders(objects)
    in_splits = bool(tops) and len(splits_among(tops)) == len(tops)
    depth = int(in_splits)
    of_object = [_folder_at(path, depth) for path in objects]
    held = set(filter(None, of_object))
    named = {_folder_at(f"{folder}/", depth) for folder in below} if held else set()
    classes = sorted(held | set(filter(None, named)))
    places = {each: place for place, each in enumerate(classes)}
    empty = [each for each in classes if each not in held]
    loose = [path for path, each in zip(objects, of_object, strict=True) if held and not each]
    notices = [
        *listing(
            "splits", "These folders are analysed together", tops if in_splits and tops[1:] else []
        ),
        *listing("labels", "Left unlabelled, as they lie in no class folder", loose),
        *listing("empty_classes", "Class folders with no images", empty),
        *listing("ignored_files", "Ignored, as they are not named like images", others),
    ]
    labels = [places.get(each, UNLABELLED) for each in of_object]
    return ImageFolders(root, objects, classes, labels, empty, notices)


def _root(images: list[str]) -> str:
    shared = commonpath([dirname(images[0]), dirname(images[-1])])
    if shared and all(image.count("/") == shared.count("/") + 1 for image in images):
        # All lie in one folder, which may be their class.
        shared = dirname(shared)
    return f"{shared}/" if shared else ""


def _folder_at(path: str, depth: int) -> str:
    parts = path.split("/")
    return parts[depth] if len(parts) > depth + 1 else ""
