"""A folder as one artifact."""

import os
import shutil
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from conceptviews_shared.errors import BadInput

# For the bytes of a name that are not UTF-8. One mark for them all would merge different names.
AS_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}


def is_clutter(name: str) -> bool:
    """Whether a file or folder name is one that systems and tools leave behind."""
    return name.startswith(".") or name.casefold() in ("__macosx", "thumbs.db", "desktop.ini")


def list_folder(folder: Path, max_entries: int) -> dict[str, Path]:
    """Every file and folder below it, by its name in an archive."""
    paths = list(islice(_walk(folder, ()), max_entries + 1))
    if len(paths) > max_entries:
        raise BadInput(f"{folder}: more than {max_entries:,} files and folders")
    return {path.relative_to(folder).as_posix().translate(AS_LATIN_1): path for path in paths}


def pack_folder(folder: Path, target: Path, max_entries: int) -> None:
    """Write an uncompressed zip whose bytes depend on the folder's names and content alone.

    Empty folders are kept, since an empty class is worth a message.
    """
    paths = list_folder(folder, max_entries)
    with zipfile.ZipFile(target, "w") as archive:
        for name, path in paths.items():
            if path.is_dir():
                archive.writestr(zipfile.ZipInfo(f"{name}/"), b"")
                continue
            if not path.exists():  # A dangling link, which is then listed as an unreadable file.
                archive.writestr(zipfile.ZipInfo(name), b"")
                continue
            member = zipfile.ZipInfo(name)
            member.file_size = path.stat().st_size
            with path.open("rb") as content, archive.open(member, "w") as copy:
                shutil.copyfileobj(content, copy)


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Links are followed, as data sets are often assembled from them, but never in a circle."""
    above = (*above, folder.resolve())
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if is_clutter(entry.name):
            continue
        if entry.is_dir() and Path(entry).resolve() not in above and not _is_report(Path(entry)):
            yield Path(entry)
            yield from _walk(Path(entry), above)
        elif entry.is_file() or not Path(entry).exists():
            yield Path(entry)


def _is_report(folder: Path) -> bool:
    """Outputs saved among the data must not become a class of it the next time."""
    return (folder / "report.html").is_file() and (folder / "result.json").is_file()
