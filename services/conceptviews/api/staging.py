"""Local paths in a job become uploads, so that every step sees content and never a path."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.folders import pack_folder
from conceptviews_shared.messages.base import Artifact, Message
from conceptviews_shared.messages.sources import LocalPath, Upload
from conceptviews_shared.runtime.settings import Settings
from conceptviews_shared.storage.folder import FolderStore

M = TypeVar("M", bound=Message)


def stage(job: M, put_file: Callable[[Path], Artifact] | None = None, base: Path = Path()) -> M:
    """Put the job's files, relative to `base`, into the local store or through `put_file`."""
    settings = Settings()
    store = FolderStore(settings.home)

    def put_folder(folder: Path) -> Artifact:
        if put_file is None:
            return store.put(lambda packed: pack_folder(folder, packed, settings.max_entries))
        with store.scratch() as scratch:
            pack_folder(folder, Path(scratch, "folder.zip"), settings.max_entries)
            return put_file(Path(scratch, "folder.zip"))

    @cache
    def upload(source: LocalPath) -> Upload:
        path = base / Path(source.path).expanduser()
        # "." and ".." say nothing in a message and cannot name a model.
        name = (path if path.name not in ("", "..") else path.resolve()).as_posix()
        try:
            if path.is_dir():
                return Upload(name=name, artifact=put_folder(path), folder=True)
            return Upload(name=name, artifact=(put_file or store.put_file)(path))
        except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
            raise BadInput(f"{error.filename}: {error.strerror}") from error

    return _replace_paths(job, upload)


def _replace_paths(value: Any, upload: Callable[[LocalPath], Upload]) -> Any:
    if isinstance(value, LocalPath):
        return upload(value)
    if isinstance(value, Message):
        return value.model_copy(update={name: _replace_paths(v, upload) for name, v in value})
    if isinstance(value, list | tuple):
        return type(value)(_replace_paths(each, upload) for each in value)
    return value
