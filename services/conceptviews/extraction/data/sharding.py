"""Cutting data into shards, so that a worker fetches only what it extracts."""

import math
import zipfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from conceptviews.extraction.data.folders import ImageFolders, find_classes
from conceptviews.extraction.data.images import MAX_BYTES_A_PIXEL
from conceptviews.extraction.labels import LabelledObjects
from conceptviews.extraction.npz import Npz, read_labels
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import Archive, is_archive, open_archive
from conceptviews_shared.files.folders import is_clutter
from conceptviews_shared.messages.extraction import (
    BucketImage,
    BucketImages,
    DataIndex,
    Dataset,
    Shard,
)
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.storage.store import ROOT, Store
from conceptviews_shared.views.view import UNLABELLED

# A shard is seconds of work, which dwarfs a step's overhead and is little to lose in a crash.
SHARD_BYTES = 16 * 2**20
MIN_IMAGES, MAX_IMAGES = 256, 2048
MAX_SHARDS = 2000


def shard_upload(data: Upload, context: StepContext) -> Dataset:
    path = context.store.path(data.artifact)
    if not is_archive(path):
        raise BadInput(
            f"{data.name}: data must be a folder of images, a zip or tar archive of one, "
            "or an .npz file with 'x'"
        )
    with open_archive(path, data.name, context.settings, context.scratch) as archive:
        if archive.files and all(file.endswith(".npy") for file in archive.files):
            return _shard_arrays(Npz(archive), context)
        found = find_classes(archive.files, archive.folders, data.name)
        paths = [found.root + each for each in found.objects]

        def shard(part: slice) -> Shard:
            context.progress(part.start, len(paths))
            limit = context.settings.max_pixels * MAX_BYTES_A_PIXEL
            artifact = context.store.put(partial(_pack, archive, paths[part], limit))
            return Shard(kind="images", artifact=artifact, count=len(paths[part]))

        return _image_dataset(found, [archive.files[each] for each in paths], shard, context.store)


def shard_bucket(prefix: str, context: StepContext) -> Dataset:
    """Only lists: each worker fetches its own images from where they are."""
    name, parts = f"bucket:{prefix}", PurePosixPath(prefix.strip("/")).parts
    if not parts or parts[0] == ROOT or ".." in parts:
        raise BadInput(f"{name}: give a folder of your own images inside the bucket")
    folder, images = "/".join(parts) + "/", {}
    for count, entry in enumerate(context.store.entries(folder)):
        if count >= context.settings.max_entries:
            raise BadInput(f"{name}: more than {count:,} entries (CONCEPTVIEWS_MAX_ENTRIES)")
        path = entry.key.removeprefix(folder)
        if path and not path.endswith("/") and not any(map(is_clutter, path.split("/"))):
            modified = entry.modified.timestamp()
            images[path] = BucketImage(key=entry.key, size=entry.size, modified=modified)
    found = find_classes(images, (), name)
    listed = [images[found.root + each] for each in found.objects]

    def shard(part: slice) -> Shard:
        artifact = context.store.put_message(BucketImages(images=listed[part]))
        return Shard(kind="bucket", artifact=artifact, count=len(listed[part]))

    return _image_dataset(found, [image.size for image in listed], shard, context.store)


def _image_dataset(
    found: ImageFolders, sizes: Sequence[int], shard: Callable[[slice], Shard], store: Store
) -> Dataset:
    return Dataset(
        shards=[shard(part) for part in _cuts(sizes)],
        index=store.put_message(DataIndex(objects=found.objects, labels=found.labels)),
        classes=found.classes,
        empty_classes=found.empty_classes,
        notices=found.notices,
    )


def _cuts(sizes: Sequence[int]) -> Iterator[slice]:
    """Runs of equal length, so that workers finish together."""
    images = len(sizes)
    wanted = max(min(sum(sizes) / SHARD_BYTES, images / MIN_IMAGES), images / MAX_IMAGES)
    length = math.ceil(images / min(MAX_SHARDS, math.ceil(wanted)))
    return (slice(start, start + length) for start in range(0, images, length))


def _pack(archive: Archive, paths: Sequence[str], max_bytes: int, target: Path) -> None:
    """A zip of the files, named by their places. One that cannot be had says why in a comment."""
    with zipfile.ZipFile(target, "w") as shard:
        for place, path in enumerate(paths):
            member, content = zipfile.ZipInfo(str(place)), b""
            if archive.files[path] > max_bytes:
                member.comment = b"its file is too large (CONCEPTVIEWS_MAX_PIXELS)"
            else:
                try:
                    content = archive.read(path)
                except BadInput:
                    member.comment = b"it is damaged or encrypted in the archive"
            shard.writestr(member, content)


def _shard_arrays(file: Npz, context: StepContext) -> Dataset:
    # A view file is data too: for a head that was trained on one.
    x, y = ("activations", "labels") if "activations" in file and "x" not in file else ("x", "y")
    header = file.require(x)
    if len(header.shape) < 2 or 0 in header.shape:
        raise BadInput(f"{file.name}: {x!r} needs a row for each object, not shape {header.shape}")
    count = header.shape[0]
    labelled = _array_labels(file, y, count)
    row_bytes = math.prod(header.shape[1:]) * header.dtype.itemsize
    rows = max(1, SHARD_BYTES // row_bytes, math.ceil(count / MAX_SHARDS))
    shards = []
    for index, block in enumerate(file.blocks(x, rows)):
        context.progress(index * rows, count)
        if not (finite := np.isfinite(block).reshape(len(block), -1).all(axis=1)).all():
            row = index * rows + int(finite.argmin())
            raise BadInput(f"{file.name}: row {row} of {x!r} holds NaN or infinity")
        shards.append(array_shard(block, context.store))
    objects = file.texts("objects") if "objects" in file else []
    index_message = DataIndex(
        objects=objects if len(set(objects)) == len(objects) == count else None,
        labels=labelled.labels.tolist(),
    )
    return Dataset(
        shards=shards,
        index=context.store.put_message(index_message),
        classes=list(labelled.classes),
        numbered=labelled.numbered,
    )


def _array_labels(file: Npz, key: str, count: int) -> LabelledObjects:
    if key not in file:
        return LabelledObjects([], np.full(count, UNLABELLED))
    labels = read_labels(file, key, count)
    if "classes" not in file or labels.dtype.kind != "i":
        return LabelledObjects.of(labels)
    names = file.texts("classes")
    if labels.min() < UNLABELLED or labels.max() >= len(names):
        raise BadInput(f"{file.name}: {key!r} must count the {len(names)} 'classes' from 0")
    return LabelledObjects(names, labels)


def array_shard(rows: np.ndarray, store: Store) -> Shard:
    def write(path: Path) -> None:
        with path.open("wb") as file:
            np.save(file, rows, allow_pickle=False)

    return Shard(kind="array", artifact=store.put(write), count=len(rows))
