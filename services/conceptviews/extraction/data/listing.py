"""Whatever is given as data, listed: images, texts or arrays, with their names and labels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from conceptviews.extraction.data.folders import ClassFolders, find_classes, in_class_folders
from conceptviews.extraction.data.images import (
    ImageReader,
    Unreadable,
    check_file_size,
    decode,
    is_image_name,
)
from conceptviews.extraction.data.inventory import Inventory
from conceptviews.extraction.data.sample_tables import image_column, image_files, list_samples
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import Archive, is_archive, open_archive
from conceptviews_shared.files.columns import TABLE_SUFFIXES, Columns
from conceptviews_shared.files.npz import Npz
from conceptviews_shared.files.samples import read_samples
from conceptviews_shared.files.text import UNDECODABLE, read_text_files
from conceptviews_shared.records import notice_of, some_of
from conceptviews_shared.settings import Settings
from conceptviews_shared.views.labels import LabelledObjects, as_labels
from conceptviews_shared.views.view import UNLABELLED


@dataclass(frozen=True)
class ImageFiles:
    paths: Sequence[str]
    content: Callable[[str, int], bytes]
    """Of a path, given the most pixels that an image may have. Raises Unreadable."""
    on_disk: bool = False
    """Whether the paths are a table's, which only the user's own machine may follow."""


@dataclass(frozen=True)
class Arrays:
    file: Npz
    key: str


Content = ImageFiles | Arrays | list[str]


@contextmanager
def open_data(
    path: Path,
    name: str,
    columns: Columns,
    settings: Settings,
    scratch: Path | None,
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> Iterator[tuple[Content, Inventory]]:
    """The data that the user knows as `name`. A table's images are only named, not found."""
    if is_table(path, name):
        values, listed = list_samples(table := read_samples(path, name, columns))
        if any(isinstance(value, bytes) for value in values):
            yield ImageFiles([*map(str, range(len(values)))], _from_cells(values)), listed
        elif image_column(table):
            yield ImageFiles(values, from_disk, on_disk=True), listed
        else:
            yield values, listed
        return
    if not path.is_dir() and not is_archive(path):
        raise BadInput(
            f"{name}: data must be a folder of images or texts, a zip or tar archive of one, "
            "a table of texts or paths, or an .npz file with 'x'"
        )
    with open_archive(path, name, settings, scratch) as archive:
        if holds_arrays(archive):
            key, listed = list_arrays(Npz(archive))
            yield Arrays(Npz(archive), key), listed
        elif any(map(is_image_name, archive.files)):
            yield list_images(archive)
        else:
            yield _texts(archive, progress)


@contextmanager
def open_local(
    path: Path, columns: Columns, settings: Settings, scratch: Path | None, base: Path = Path()
) -> Iterator[tuple[Content, Inventory]]:
    """Data on the user's own machine, where alone the paths in a table may be followed."""
    with open_data(path, str(path), columns, settings, scratch) as (content, listed):
        if isinstance(content, ImageFiles) and content.on_disk:
            files = image_files(content.paths, [path.parent, base], str(path))
            content = replace(content, paths=[*map(str, files)])
        yield content, listed


@contextmanager
def open_objects(
    path: Path, columns: Columns, settings: Settings, scratch: Path
) -> Iterator[tuple[np.ndarray | tuple[ImageReader, int] | list[str], Inventory]]:
    """Local data as a model is run on it: an array, a reader of so many images, or texts."""
    with open_local(path, columns, settings, scratch) as (content, listed):
        if isinstance(content, ImageFiles):
            images, limit = content, settings.max_pixels

            def read(place: int) -> Image.Image:
                return decode(images.content(images.paths[place], limit), limit)

            yield (read, len(listed)), listed
        else:
            yield content.file.read(content.key) if isinstance(content, Arrays) else content, listed


def list_images(archive: Archive) -> tuple[ImageFiles, Inventory]:
    found = find_classes(archive.files, archive.folders, archive.name)
    paths = [found.root + each for each in found.objects]
    listed = inventory_of(replace(found, notices=[*found.notices, *archive.notices]), archive.name)
    return ImageFiles(paths, _from_archive(archive)), listed


def is_table(path: Path, name: str) -> bool:
    if path.is_dir() or not name.lower().endswith((*TABLE_SUFFIXES, ".txt")):
        return False
    return name.lower().endswith(".xlsx") or not is_archive(path)


def inventory_of(found: ClassFolders, name: str) -> Inventory:
    labelled = LabelledObjects(found.classes, np.array(found.labels, np.int64))
    return Inventory(name, found.objects, labelled, found.notices)


def _texts(
    archive: Archive, progress: Callable[[float, float], None]
) -> tuple[list[str], Inventory]:
    tables = [file for file in archive.files if file.lower().endswith(TABLE_SUFFIXES)]
    if 2 * len(tables) > len(archive.files):
        raise BadInput(f"{archive.name}: it holds tables ({some_of(tables)}); give one of them")
    read = read_text_files(archive, progress)
    if not (texts := {file: text for file, text in read.items() if text and text.strip()}):
        held = f"it holds only {some_of(read)}" if read else "it is empty"
        raise BadInput(f"{archive.name}: no images (JPEG, PNG, WebP, ...) and no texts; {held}")
    found = in_class_folders(sorted(texts), archive.folders)
    left_out = {file: text for file, text in read.items() if file not in texts}
    notices = [
        *found.notices,
        *archive.notices,
        *notice_of("undecodable", UNDECODABLE, [f for f, t in left_out.items() if t is None]),
        *notice_of(
            "empty", "Left out, as empty", [f for f, t in left_out.items() if t is not None]
        ),
    ]
    listed = inventory_of(replace(found, notices=notices), archive.name)
    return [texts[found.root + each] for each in found.objects], listed


def _from_archive(archive: Archive) -> Callable[[str, int], bytes]:
    def content(path: str, max_pixels: int) -> bytes:
        check_file_size(archive.files[path], max_pixels)
        try:
            return archive.read(path)
        except BadInput as error:
            raise Unreadable("it is damaged or encrypted in the archive") from error

    return content


def _from_cells(cells: Sequence[bytes | str]) -> Callable[[str, int], bytes]:
    def content(row: str, max_pixels: int) -> bytes:
        if not isinstance(cell := cells[int(row)], bytes):
            raise Unreadable("the table holds only its path")
        return cell

    return content


def from_disk(path: str, max_pixels: int) -> bytes:
    try:
        if not is_image_name(path) or not Path(path).is_file():
            raise Unreadable("there is no such image file")
        check_file_size(Path(path).stat().st_size, max_pixels)
        return Path(path).read_bytes()
    except OSError as error:
        raise Unreadable("its file cannot be opened") from error


def holds_arrays(archive: Archive) -> bool:
    return bool(archive.files) and all(file.endswith(".npy") for file in archive.files)


def list_arrays(file: Npz) -> tuple[str, Inventory]:
    """The name of the array that holds the objects, and what is known of them."""
    # A view file is data too: for a head that was trained on one.
    x, y = ("activations", "labels") if "activations" in file and "x" not in file else ("x", "y")
    shape = file.require(x).shape
    if len(shape) < 2 or 0 in shape:
        raise BadInput(f"{file.name}: {x!r} needs a row for each object, not shape {shape}")
    labelled, objects = (
        _array_labels(file, y, shape[0]),
        file.texts("objects") if "objects" in file else [],
    )
    named = len(set(objects)) == len(objects) == shape[0]
    return x, Inventory(file.name, objects if named else None, labelled)


def _array_labels(file: Npz, key: str, count: int) -> LabelledObjects:
    if key not in file:
        return LabelledObjects([], np.full(count, UNLABELLED))
    labels = as_labels(file.read(key), count, f"{file.name}: {key!r}")
    if "classes" not in file or labels.dtype.kind != "i":
        return LabelledObjects.of(labels)
    names = file.texts("classes")
    if labels.min() < UNLABELLED or labels.max() >= len(names):
        raise BadInput(f"{file.name}: {key!r} must count the {len(names)} 'classes' from 0")
    return LabelledObjects(names, labels)
