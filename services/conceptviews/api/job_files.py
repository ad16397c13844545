"""A finished job's files, wherever they are kept."""

import json
import os
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, gettempdir
from typing import Any, BinaryIO

from conceptviews.api.stale_files import MANIFEST, clear_stale, earlier_files
from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.storage.disk import replace_durably, writing_into
from conceptviews_shared.storage.references import references


@dataclass(frozen=True)
class JobFiles:
    names: Sequence[str]
    open: Callable[[str], AbstractContextManager[BinaryIO]]
    kind: str = ""
    """The job's."""
    inputs: Collection[str] = ()
    """The digests of the files that the job read."""

    def read(self, name: str) -> bytes:
        with self.open(name) as content:
            return content.read()

    def result(self) -> Any:
        return json.loads(self.read("result.json"))

    def save(self, folder: Path) -> None:
        """Write every file into `folder`, and clear away the stale tables of earlier jobs."""
        check_inside(self.names, folder)
        earlier = earlier_files(folder)
        self.save_as({name: folder / name for name in self.names})
        manifest = clear_stale(folder, earlier, self.names, self.kind, self.inputs)
        content = manifest.model_dump_json().encode()
        JobFiles([MANIFEST], lambda _: BytesIO(content)).save_as({MANIFEST: folder / MANIFEST})

    def save_as(self, targets: Mapping[str, Path]) -> None:
        """Write files to the given paths. None is replaced until all have been fetched."""
        with ExitStack() as cleanup:
            drafts = {}
            for name, target in targets.items():
                check_writable(target)
                beside = None if _is_stream(target) else _followed(target).parent
                with writing_into(beside or Path(gettempdir())):
                    if beside:
                        beside.mkdir(parents=True, exist_ok=True)
                    scratch = cleanup.enter_context(TemporaryDirectory(prefix=".", dir=beside))
                    drafts[target] = Path(scratch, "draft")
                    with self.open(name) as content, drafts[target].open("wb") as draft:
                        shutil.copyfileobj(content, draft)
            for target, path in drafts.items():
                with writing_into(target):
                    _put_in_place(path, target)


def check_inside(names: Sequence[str], folder: Path) -> None:
    for name in names:
        if PurePosixPath(name).is_absolute() or ".." in name.replace("\\", "/").split("/"):
            raise JobFailed(f"the job's file {name!r} would lie outside {folder}")


def digests_of_inputs(staged_job: bytes) -> set[str]:
    return {artifact.digest for artifact in references(staged_job)}


def _put_in_place(draft: Path, target: Path) -> None:
    if _is_stream(target):
        with draft.open("rb") as content, target.open("wb") as stream:
            shutil.copyfileobj(content, stream)
    else:
        replace_durably(draft, _followed(target))


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout or a pipe, which is written to and never replaced."""
    return path.exists() and not path.is_file()


def _followed(path: Path) -> Path:
    return Path(os.path.realpath(path))


def check_writable(file: Path) -> None:
    """Refuse an output path before the job, not after it."""
    if file.is_dir():
        raise BadInput(f"{file}: cannot write this file, since it is a folder")
    if _is_stream(file):
        return
    nearest = next(parent for parent in file.absolute().parents if parent.exists())
    if not nearest.is_dir():
        raise BadInput(f"{nearest}: cannot write into this, since it is a file")
    if not os.access(nearest, os.W_OK):
        raise BadInput(f"{nearest}: no permission to write into this folder")
