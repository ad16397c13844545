"""Local paths in a job become uploads, so that every step sees content and never a path."""

import os
import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.columns import TABLE_SUFFIXES, Columns
from conceptviews_shared.files.folders import pack_folder
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.sources import LocalPath, PackedImages, Upload
from conceptviews_shared.messages.views import Tables
from conceptviews_shared.records import Record
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.storage.store import Store

M = TypeVar("M", bound=Record)
_TABLES = (*TABLE_SUFFIXES, ".txt")


def stage(
    job: M,
    put_file: Callable[[Path], Artifact] | None = None,
    base: Path = Path(),
    store: Store | None = None,
) -> M:
    """Put the job's files, relative to `base`, into a local store or through `put_file`."""
    settings = Settings()
    store = store or FolderStore(settings.home)

    def put_written(write: Callable[[Path], object], label: str) -> Artifact:
        if put_file is None:
            return store.put(write)
        with store.scratch() as scratch:
            write(Path(scratch, label))
            return put_file(Path(scratch, label))

    def put(path: Path, label: str) -> Artifact:
        if path.is_dir():
            return put_written(partial(pack_folder, path, max_entries=settings.max_entries), label)
        if path.is_file() and path.suffix.lower() == ".onnx":
            from conceptviews.extraction.models.onnx_file import packed_with_weights

            with store.scratch() as scratch:
                return (put_file or store.put_file)(packed_with_weights(path, Path(scratch)))
        if path.is_file():
            return (put_file or store.put_file)(path)
        return put_written(partial(_drain, path), label)

    def put_in_shards(path: Path, label: str) -> tuple[Artifact, list[PackedImages]] | None:
        """A folder or table of images goes as its names and its shards, so each is kept once."""
        if not path.is_dir() and not (path.is_file() and label.lower().endswith(_TABLES)):
            return None
        from conceptviews.extraction.data.packing import local_shards

        columns = job.columns_of_data() if isinstance(job, Tables) else Columns()
        with local_shards(path, base, columns, settings) as found:
            if found is None:
                return None
            write_names, shards = found
            return put_written(write_names, label), [
                PackedImages(artifact=put_written(write, label), count=count)
                for write, count in shards
            ]

    @cache
    def upload(source: LocalPath) -> Upload:
        path = base / os.path.expanduser(source.path)  # noqa: PTH111, pathlib's fails on "~$a.xlsx"
        # "." and ".." say nothing in a message and cannot name a model.
        named = path if path.name not in ("", "..") else path.resolve()
        try:
            label = named.name or "folder"
            sharded = put_in_shards(path, label) if source.is_data else None
            artifact, images = sharded or (put(path, label), [])
        except OSError as error:
            if not error.filename or not Path(error.filename).is_relative_to(path):
                raise
            raise BadInput(f"{error.filename}: {error.strerror}") from error
        return Upload(name=named.as_posix(), artifact=artifact, folder=path.is_dir(), images=images)

    return _replace_paths(job, upload)


def _drain(pipe: Path, copy: Path) -> None:
    with pipe.open("rb") as content, copy.open("wb") as file:
        shutil.copyfileobj(content, file)


def _replace_paths(value: Any, upload: Callable[[LocalPath], Upload]) -> Any:
    if isinstance(value, LocalPath):
        return upload(value)
    if isinstance(value, Record):
        return value.model_copy(update={name: _replace_paths(v, upload) for name, v in value})
    if isinstance(value, list | tuple):
        return type(value)(_replace_paths(each, upload) for each in value)
    return value
