"""Images as shards, cut so that a few more or fewer leave the other shards as they are."""

import shutil
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from hashlib import blake2b
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from conceptviews.extraction.data.images import Unreadable, is_image_name
from conceptviews.extraction.data.listing import ImageFiles, list_images, open_data
from conceptviews_shared.files.archives import Archive, open_archive
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.settings import Settings

# A shard holds about twice as many objects. That is seconds of work, which dwarfs a step's
# overhead and is little to lose in a crash.
MIN_OBJECTS, MAX_REACH = 64, 1024
SHARDS = 64


Writer = Callable[[Path], object]


@contextmanager
def local_shards(
    path: Path, base: Path, columns: Columns, settings: Settings
) -> Iterator[tuple[Writer, list[tuple[Writer, int]]] | None]:
    """For a folder or table of images: what writes their names, and each shard with its count."""
    with ExitStack() as stack:
        content: object = None
        names: Writer = partial(shutil.copyfile, path)
        if path.is_dir():
            archive = stack.enter_context(open_archive(path, str(path), settings))
            if any(map(is_image_name, archive.files)):
                (content, listed), names = list_images(archive), partial(_pack_names, archive)
        else:
            opening = open_data(path, str(path), columns, settings, None, base)
            content, listed = stack.enter_context(opening)
        if not isinstance(content, ImageFiles):
            yield None
            return
        pack = partial(pack_images, content, settings.max_pixels)
        yield names, [(partial(pack, at), at.stop - at.start) for at in cuts(listed.objects or ())]


def cuts(names: Sequence[str]) -> Iterator[slice]:
    """Runs that start at each name whose hash is the least within a reach on both sides.

    So a cut depends on the names near it alone, until the data has doubled in size.
    """
    reach = MIN_OBJECTS
    while reach < MAX_REACH and len(names) > 2 * reach * SHARDS:
        reach *= 2
    starts = []
    if len(names) > 2 * reach:
        digests = b"".join(blake2b(name.encode(), digest_size=8).digest() for name in names)
        hashes = np.frombuffer(digests, "<u8")
        least = sliding_window_view(hashes, reach).min(axis=1)
        middle = hashes[reach:-reach]
        is_start = (middle < least[: len(middle)]) & (middle <= least[reach + 1 :])
        starts = (np.flatnonzero(is_start) + reach).tolist()
    return (slice(*ends) for ends in pairwise([0, *starts, len(names)]))


def pack_images(images: ImageFiles, max_pixels: int, part: slice, target: Path) -> None:
    """A zip of the files, named by their places. One that cannot be had says why in a comment."""
    with zipfile.ZipFile(target, "w") as shard:
        for place, file in enumerate(images.files[part]):
            member, content = zipfile.ZipInfo(str(place)), b""
            try:
                content = images.content(file, max_pixels)
            except Unreadable as cause:
                member.comment = str(cause).encode()
            shard.writestr(member, content)


def _pack_names(archive: Archive, target: Path) -> None:
    """The archive with every file emptied: enough to list its images and their classes."""
    with zipfile.ZipFile(target, "w") as names:
        for name in [*(f"{folder}/" for folder in sorted(archive.folders)), *archive.files]:
            names.writestr(zipfile.ZipInfo(name), b"")
