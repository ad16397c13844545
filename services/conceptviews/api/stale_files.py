"""The files that earlier jobs left in an output folder, beside a report that is not about them."""

import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import Field, ValidationError

from conceptviews_shared.records import Record, some_of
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
