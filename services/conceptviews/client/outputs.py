"""Saving a job's files. A job replaces only files that a job wrote, and that are unchanged."""

import json
import os
import shutil
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, gettempdir
from typing import Any, BinaryIO

from pydantic import Field, ValidationError
from pydantic_core import from_json

from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.records import Record, some_of
from conceptviews_shared.storage.disk import replace_durably, writing_into
from conceptviews_shared.storage.garbage import references
from conceptviews_shared.storage.store import describe

MANIFEST = ".conceptviews.json"
# Tables and contexts, which a job can make again. Views and models may have taken days.
_REMOVABLE = (".csv", ".cxt")

Opener = Callable[[], AbstractContextManager[BinaryIO]]


class Written(Record):
    kind: str
    """The kind of the job that wrote the file."""
    digest: str | None = None
    """Of its content then. Format 1 has one only for tables and contexts that were unchanged."""
    removable: bool = False
    """Whether a later job of that kind may remove it, since no job has read it."""


class Manifest(Record):
    """The files that jobs wrote into a folder, by their relative paths."""

    format: int = 2
    files: dict[str, Written] = Field(default_factory=dict)


class OutputFolder:
    """A folder, and what its manifest says of the files in it."""

    def __init__(self, path: Path) -> None:
        self.path, self.files = path, _read_manifest(path)

    def check(self, name: str) -> None:
        """Refuse a file that cannot be written, or whose content would be lost."""
        check_writable(file := self.path / name)
        if not file.is_file() or not file.stat().st_size or self.is_unchanged(name):
            return
        cause = (
            "has changed since a job wrote it"
            if name in self.files
            else f"is not one that a job wrote and listed in {MANIFEST}"
        )
        raise BadInput(
            f"{file}: this file {cause}, so it is not replaced. "
            "Move or delete it, or write somewhere else"
        )

    def is_unchanged(self, name: str) -> bool:
        if not (written := self.files.get(name)):
            return False
        if written.digest is None:
            return not name.endswith(_REMOVABLE)
        return written.digest == describe(self.path / name).digest

    def remove_stale(self, names: Collection[str], kind: str, inputs: Collection[str]) -> list[str]:
        """Remove the tables that earlier jobs of this kind left, and list the files that stay."""
        kept = []
        for name, written in list(self.files.items()):
            file = self.path / name
            if name in names:
                continue
            if written.digest in inputs:
                self.files[name] = written = written.model_copy(update={"removable": False})
            if not file.is_file():
                del self.files[name]
            elif written.removable and written.kind == kind and self._can_remove(name):
                del self.files[name]
                file.unlink()
                with suppress(OSError):  # Unless it is empty.
                    file.parent.rmdir()
            else:
                kept.append(name)
        return kept

    def _can_remove(self, name: str) -> bool:
        """Whether it is unchanged, and is reached through no link and no `..`."""
        inside = (self.path / name).resolve() == self.path.resolve() / name
        return inside and not Path(name).is_absolute() and self.is_unchanged(name)

    def save_manifest(self) -> None:
        content = Manifest(files=self.files).model_dump_json().encode()
        write_files({self.path / MANIFEST: lambda: BytesIO(content)})


def _read_manifest(folder: Path) -> dict[str, Written]:
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except (OSError, ValidationError):
        # Earlier releases wrote some reports without a manifest.
        names = ("report.html", "result.json") if _has_our_report(folder) else ()
        return dict.fromkeys(names, Written(kind=""))
    if manifest.format > 1:
        return dict(manifest.files)
    return {
        name: each.model_copy(update={"removable": bool(each.digest)})
        for name, each in manifest.files.items()
        if each.kind
    }


def _has_our_report(folder: Path) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError):
        titled = b"conceptviews</title>" in (folder / "report.html").read_bytes()
        return titled and json.loads((folder / "result.json").read_bytes())["format"] == 1
    return False


@dataclass(frozen=True)
class JobFiles:
    """A finished job's files, wherever they are kept."""

    names: Sequence[str]
    open: Callable[[str], AbstractContextManager[BinaryIO]]
    kind: str = ""
    """The job's."""
    inputs: Collection[str] = ()
    """The digests of the files that the job read."""

    def __post_init__(self) -> None:
        for name in self.names:
            if PurePosixPath(name).is_absolute() or ".." in name.replace("\\", "/").split("/"):
                raise JobFailed(f"the job's file {name!r} would lie outside the output folder")

    def read(self, name: str) -> bytes:
        with self.open(name) as content:
            return content.read()

    def result(self) -> Any:
        return from_json(self.read("result.json"))

    def save(self, folder: Path) -> None:
        """Write every file into `folder`, and clear away the stale tables of earlier jobs."""
        output = OutputFolder(folder)

        def check(target: Path) -> None:
            output.check(target.relative_to(folder).as_posix())
            if target.is_file() and describe(target).digest in self.inputs:
                raise BadInput(f"{target}: this would overwrite an input")

        digests = write_files({folder / n: partial(self.open, n) for n in self.names}, check)
        kept = output.remove_stale(self.names, self.kind, self.inputs)
        for name in self.names:
            digest = digests[folder / name]
            removable = name.endswith(_REMOVABLE) and digest not in self.inputs
            output.files[name] = Written(kind=self.kind, digest=digest, removable=removable)
        output.save_manifest()
        if kept:
            message = f"{folder}: these files are from an earlier job, and not part of this result"
            warnings.warn(f"{message}: {some_of(kept)}", stacklevel=3)

    def save_as(self, targets: Mapping[str, Path]) -> None:
        """Write files to the given paths, and note each in the manifest of its own folder."""
        openers = {target: partial(self.open, name) for name, target in targets.items()}
        for target, digest in write_files(openers, check_replaceable).items():
            if not _is_stream(target):
                output = OutputFolder((file := _followed(target)).parent)
                output.files[file.name] = Written(kind=self.kind, digest=digest)
                output.save_manifest()


def write_files(
    openers: Mapping[Path, Opener], check: Callable[[Path], None] = lambda target: None
) -> dict[Path, str]:
    """Write files, and return their digests.

    None is replaced until all have been fetched, and `check` has passed those that would change.
    """
    with ExitStack() as cleanup:
        drafts = {}
        for target, open_content in openers.items():
            check_writable(target)
            beside = None if _is_stream(target) else _followed(target).parent
            with writing_into(beside or Path(gettempdir())):
                if beside:
                    beside.mkdir(parents=True, exist_ok=True)
                scratch = cleanup.enter_context(TemporaryDirectory(prefix=".", dir=beside))
                drafts[target] = Path(scratch, "draft")
                with open_content() as content, drafts[target].open("wb") as draft:
                    shutil.copyfileobj(content, draft)
        digests = {target: describe(draft).digest for target, draft in drafts.items()}
        for target, digest in digests.items():
            if target.is_file() and describe(target).digest != digest:
                check(target)
        for target, path in drafts.items():
            with writing_into(target):
                if _is_stream(target):
                    with path.open("rb") as content, target.open("wb") as stream:
                        shutil.copyfileobj(content, stream)
                else:
                    replace_durably(path, _followed(target))
    return digests


def check_targets(targets: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Check, before a job starts, the files that the user has named for it to write."""
    check_not_inputs(targets := list(targets), inputs)
    for at, target in enumerate(targets):
        if _followed(target) in map(_followed, targets[:at]):
            raise BadInput(f"{target}: this would overwrite another output")
        check_replaceable(target)


def check_not_inputs(targets: Iterable[Path], inputs: Iterable[Path]) -> None:
    read = set(map(_followed, inputs))
    for target in targets:
        if _followed(target) in read:
            raise BadInput(f"{target}: this would overwrite an input")


def check_replaceable(target: Path) -> None:
    check_writable(target)
    if target.is_file():
        file = _followed(target) if target.is_symlink() else target
        OutputFolder(file.parent).check(file.name)


def check_writable(file: Path) -> None:
    if file.is_dir():
        raise BadInput(f"{file}: cannot write this file, since it is a folder")
    if _is_stream(file):
        return
    nearest = next(parent for parent in file.absolute().parents if parent.exists())
    if not nearest.is_dir():
        raise BadInput(f"{nearest}: cannot write into this, since it is a file")
    if not os.access(nearest, os.W_OK):
        raise BadInput(f"{nearest}: no permission to write into this folder")


def digests_of_inputs(staged_job: bytes) -> set[str]:
    return {artifact.digest for artifact in references(staged_job)}


def _is_stream(path: Path) -> bool:
    """Whether this is like /dev/stdout or a pipe, which is written to and never replaced."""
    return path.exists() and not path.is_file()


def _followed(path: Path) -> Path:
    return Path(os.path.realpath(path))
