"""A finished job's files, wherever they are kept."""

import json
import os
import shutil
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, gettempdir
from typing import Any, BinaryIO

from pydantic import Field, ValidationError

from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.records import Record, some_of
from conceptviews_shared.storage.disk import replace_durably, writing_into
from conceptviews_shared.storage.references import references
from conceptviews_shared.storage.store import describe

MANIFEST = ".conceptviews.json"
# Tables and contexts, which a job can make again. Views and models may have taken days.
_REMOVABLE = (".csv", ".cxt")


class Written(Record):
    kind: str
    """Of the job that wrote the file."""
    digest: str | None = None
    """Of its content then. None for a file that is never removed."""


class Manifest(Record):
    format: int = 1
    files: dict[str, Written] = Field(default_factory=dict)


def earlier_files(folder: Path) -> dict[str, Written]:
    """Without a manifest, a model's folder is known by its view, and nothing is removed."""
    with suppress(OSError, ValidationError):
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes()).files
    if not (folder / "result.json").is_file():
        return {}
    models = (view.parent for view in folder.glob("*/view.npz"))
    files = [folder / "comparison.csv", *(file for each in models for file in each.glob("[!.]*"))]
    return {file.relative_to(folder).as_posix(): Written(kind="") for file in sorted(files)}


def clear_stale(
    folder: Path,
    earlier: dict[str, Written],
    names: Sequence[str],
    kind: str,
    inputs: Collection[str],
) -> Manifest:
    """Remove or name the `earlier` files that a job, which wrote `names`, has not replaced.

    `inputs` are the digests of the files that it read. Returns the folder's new manifest.
    """

    def digest(name: str) -> str | None:
        file = folder / name
        straight = file.resolve() == folder.resolve() / name  # Through no link, and no `..`.
        if (
            Path(name).is_absolute()
            or not straight
            or not file.is_file()
            or file.suffix not in _REMOVABLE
        ):
            return None
        return None if (found := describe(file).digest) in inputs else found

    kept = {}
    for name, written in earlier.items():
        if name in names or not (file := folder / name).is_file():
            continue
        if not written.digest or written.digest != digest(name):
            kept[name] = Written(kind=written.kind)
        elif written.kind != kind:
            kept[name] = written
        else:
            file.unlink()
            with suppress(OSError):  # Unless it is empty.
                file.parent.rmdir()
    if kept:
        message = f"{folder}: these files are from an earlier job, and not part of this result"
        warnings.warn(f"{message}: {some_of(kept)}", stacklevel=4)
    return Manifest(files=kept | {name: Written(kind=kind, digest=digest(name)) for name in names})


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
