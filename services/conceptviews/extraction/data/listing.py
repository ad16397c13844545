"""Whatever is given as data, listed: images, texts or arrays, with their names and labels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from conceptviews.extraction.data.images import (
    Decoder,
    Images,
    Unreadable,
    check_file_size,
    decode,
    is_image_name,
)
from conceptviews.extraction.data.inventory import Inventory, in_class_folders, list_image_files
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
from conceptviews_shared.views.mapped import map_array
from conceptviews_shared.views.view import UNLABELLED


class ImageFiles(NamedTuple):
    files: Sequence[Any]
    """Paths, or whatever else stands for each file."""
    content: Callable[[Any, int], bytes]
    """Of a file, given the most pixels that an image may have. Raises Unreadable."""

    def decoded(self, max_pixels: int) -> Images:
        """Their decoders can be sent to another process."""

        def fetch(place: int) -> Decoder:
            try:
                return partial(decode, self.content(self.files[place], max_pixels), max_pixels)
            except Unreadable as cause:
                return partial(_unreadable, str(cause))

        return Images(fetch, len(self.files))


def _unreadable(cause: str) -> NoReturn:
    raise Unreadable(cause)


class Arrays(NamedTuple):
    file: Npz
    key: str


@contextmanager
def open_data(
    path: Path,
    name: str,
    columns: Columns,
    settings: Settings,
    scratch: Path | None,
    base: Path | None = None,
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> Iterator[tuple[ImageFiles | Arrays | list[str] | None, Inventory]]:
    """Open the data that the user knows as `name`.

    The paths in a table may be followed only on the user's own machine, where `base` is their
    working folder. Without a `base`, such a table gives None in place of its images.
    """
    if _is_table(path, name):
        values, listed = list_samples(table := read_samples(path, name, columns))
        if any(isinstance(value, bytes) for value in values):
            yield ImageFiles(values, _from_cell), listed
        elif not image_column(table):
            yield values, listed
        else:
            files = base and image_files(values, [path.parent, base], name)
            yield ImageFiles(files, from_disk) if files else None, listed
        return
    if not path.is_dir() and not is_archive(path):
        raise BadInput(
            f"{name}: data must be a folder of images or texts, a zip or tar archive of one, "
            "a table of texts or paths, or an .npz file with 'x'"
        )
    with open_archive(path, name, settings, scratch) as archive:
        if archive.files and all(file.endswith(".npy") for file in archive.files):
            yield _list_arrays(Npz(archive))
        elif any(map(is_image_name, archive.files)):
            yield list_images(archive)
        else:
            yield _list_texts(archive, progress)


@contextmanager
def open_objects(
    path: Path, columns: Columns, settings: Settings, scratch: Path, is_ours: bool = False
) -> Iterator[tuple[Any, Inventory]]:
    """Local data as a model is run on it: an array, `Images` or texts.

    An array in a file that `is_ours`, and so comes from `write_npz`, is mapped and not read.
    """
    with open_data(path, str(path), columns, settings, scratch, Path()) as (content, listed):
        if isinstance(content, ImageFiles):
            yield content.decoded(settings.max_pixels), listed
        elif isinstance(content, Arrays):
            yield (
                map_array(path, content.key) if is_ours else content.file.read(content.key),
                listed,
            )
        else:
            yield content, listed


def list_images(archive: Archive) -> tuple[ImageFiles, Inventory]:
    def content(path: str, max_pixels: int) -> bytes:
        check_file_size(archive.files[path], max_pixels)
        try:
            return archive.read(path)
        except BadInput as error:
            raise Unreadable("it is damaged or encrypted in the archive") from error

    paths, listed = list_image_files(archive.files, archive.folders, archive.name)
    return ImageFiles(paths, content), listed.with_notices(archive.notices)


def _is_table(path: Path, name: str) -> bool:
    if path.is_dir() or not name.lower().endswith((*TABLE_SUFFIXES, ".txt")):
        return False
    return name.lower().endswith(".xlsx") or not is_archive(path)


def _list_texts(
    archive: Archive, progress: Callable[[float, float], None]
) -> tuple[list[str], Inventory]:
    tables = [file for file in archive.files if file.lower().endswith(TABLE_SUFFIXES)]
    if 2 * len(tables) > len(archive.files):
        raise BadInput(f"{archive.name}: it holds tables ({some_of(tables)}); give one of them")
    read = read_text_files(archive, progress)
    if not (texts := {file: text for file, text in read.items() if text and text.strip()}):
        held = f"it holds only {some_of(read)}" if read else "it is empty"
        raise BadInput(f"{archive.name}: no images (JPEG, PNG, WebP, ...) and no texts; {held}")
    undecodable = [file for file, text in read.items() if text is None]
    empty = [file for file, text in read.items() if text is not None and file not in texts]
    notices = [
        *archive.notices,
        *notice_of("undecodable", UNDECODABLE, undecodable),
        *notice_of("empty", "Left out, as empty", empty),
    ]
    listed = in_class_folders(files := sorted(texts), archive.folders, archive.name)
    return [texts[file] for file in files], listed.with_notices(notices)


def _from_cell(cell: bytes | str, max_pixels: int) -> bytes:
    if not isinstance(cell, bytes):
        raise Unreadable("the table holds only its path")
    return cell


def from_disk(path: Path, max_pixels: int) -> bytes:
    try:
        if not is_image_name(path.name) or not path.is_file():
            raise Unreadable("there is no such image file")
        check_file_size(path.stat().st_size, max_pixels)
        return path.read_bytes()
    except OSError as error:
        raise Unreadable("its file cannot be opened") from error


def _list_arrays(file: Npz) -> tuple[Arrays, Inventory]:
    # A view file is data too: for a head that was trained on one.
    x, y = ("activations", "labels") if "activations" in file and "x" not in file else ("x", "y")
    shape = file.require(x).shape
    if len(shape) < 2 or 0 in shape:
        raise BadInput(f"{file.name}: {x!r} needs a row for each object, not shape {shape}")
    objects = file.texts("objects") if "objects" in file else []
    named = len(set(objects)) == len(objects) == shape[0]
    labelled = _array_labels(file, y, shape[0])
    return Arrays(file, x), Inventory(file.name, objects if named else None, labelled)


def _array_labels(file: Npz, key: str, count: int) -> LabelledObjects:
    if key not in file:
        return LabelledObjects.unlabelled(count)
    labels = as_labels(file.read(key), count, f"{file.name}: {key!r}")
    if "classes" not in file or labels.dtype.kind != "i":
        return LabelledObjects.of(labels)
    names = file.texts("classes")
    if labels.min() < UNLABELLED or labels.max() >= len(names):
        raise BadInput(f"{file.name}: {key!r} must count the {len(names)} 'classes' from 0")
    return LabelledObjects(names, labels)
