"""Zip and tar files, and so our packed folders, read within limits."""

import lzma
import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.folders import AS_LATIN_1, is_clutter, list_folder
from conceptviews_shared.records import Notice
from conceptviews_shared.settings import Settings

MAX_PATH_LENGTH = 1024

# zipfile raises RuntimeError for a password and NotImplementedError for an unknown compression.
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    UnicodeError,
)
# Real data shrinks far less than this. A small archive may do as it likes.
MAX_RATIO = 200
RATIO_APPLIES_FROM_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Archive:
    """Paths use `/`, stay inside the archive and leave out clutter."""

    name: str
    files: Mapping[str, int]
    """Each file's unpacked size, sorted by path."""
    folders: frozenset[str]
    """Every folder at any depth, empty ones too."""
    _open: Callable[[str], AbstractContextManager[IO[bytes]]]
    notices: Sequence[Notice] = ()

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        try:
            with self._open(path) as content:
                yield content
        except _DAMAGE as error:
            raise BadInput(f"{self.name}: {path} cannot be unpacked ({error})") from error

    def read(self, path: str) -> bytes:
        with self.open(path) as content:
            return content.read()

    def unpack(self, folder: Path) -> None:
        """Write every file under `folder`, as plain files and never as links."""
        for path in self.files:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with self.open(path) as content, (folder / path).open("wb") as copy:
                shutil.copyfileobj(content, copy)


def is_archive(path: Path) -> bool:
    return _is_zip(path) or _is_tar(path)


def _is_zip(path: Path) -> bool:
    # `zipfile.is_zipfile` looks at the end, and so takes a tar that holds a zip for one.
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def _is_tar(path: Path) -> bool:
    try:
        return tarfile.is_tarfile(path)
    except _DAMAGE:
        return False


@contextmanager
def open_archive(
    path: Path, name: str, settings: Settings, scratch: Path | None = None
) -> Iterator[Archive]:
    """Open the archive or folder that the user knows as `name`. A tar is copied to `scratch`."""
    if path.is_dir():
        yield _folder(path, name, settings)
        return
    if not is_archive(path):
        raise BadInput(f"{name}: this is neither a folder nor a zip or tar archive")
    listing = _Listing(name, settings, packed_bytes=path.stat().st_size)
    notices: list[Notice] = []
    with ExitStack() as stack:
        try:
            if _is_zip(path):
                opener = _list_zip(stack.enter_context(_open_zip(path, notices)), listing)
            else:
                opener = _list_tar(path, listing, stack, scratch)
        except _DAMAGE as error:
            raise BadInput(f"{name}: the archive is damaged or incomplete ({error})") from error
        if both := listing.folders & listing.sizes.keys():
            raise BadInput(f"{name}: {min(both)} is both a file and a folder")
        yield Archive(
            name,
            dict(sorted(listing.sizes.items())),
            frozenset(listing.folders),
            lambda file: opener(listing.members[file]),
            notices,
        )


def _open_zip(path: Path, notices: list[Notice]) -> zipfile.ZipFile:
    try:  # macOS writes UTF-8 names without the flag that says so.
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        message = (
            "The zip file does not say how its names are encoded, so they are read as Western "
            "European. If they look wrong, unpack it and give the folder."
        )
        notices.append(Notice(code="code_page", message=message))
        return zipfile.ZipFile(path, metadata_encoding="cp850")


def _folder(folder: Path, name: str, settings: Settings) -> Archive:
    paths = list_folder(folder, settings.max_entries)
    folders = frozenset(key for key, path in paths.items() if path.is_dir())
    # A dangling link is an empty file, which is then listed as unreadable.
    paths = {key: path if path.exists() else Path(os.devnull) for key, path in paths.items()}
    files = {key: paths[key].stat().st_size for key in sorted(paths.keys() - folders)}
    return Archive(name, files, folders, lambda key: paths[key].open("rb"))


@dataclass
class _Listing:
    """Counts entries as they come, so that a limit stops the reading."""

    name: str
    settings: Settings
    packed_bytes: int
    sizes: dict[str, int] = field(default_factory=dict)
    members: dict[str, Any] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    entries: int = 0
    unpacked_bytes: int = 0

    def add(self, raw: str, size: int, member: Any | None) -> bool:
        """Note a file, or with no `member` a folder. False if it is clutter."""
        self.count(size)
        if len(raw) > MAX_PATH_LENGTH:
            raise BadInput(
                f"{self.name}: {raw[:50]}... is over {MAX_PATH_LENGTH:,} characters long"
            )
        parts = [part for part in raw.replace("\\", "/").split("/") if part not in ("", ".")]
        if ".." in parts or raw.startswith(("/", "\\")) or _has_drive(raw):
            raise BadInput(f"{self.name}: the entry {raw!r} would lie outside the archive's folder")
        if not parts or any(map(is_clutter, parts)):
            return False
        depth = len(parts) if member is None else len(parts) - 1
        self.folders.update("/".join(parts[: end + 1]) for end in range(depth))
        if member is not None:
            self.sizes["/".join(parts)], self.members["/".join(parts)] = size, member
        return True

    def count(self, size: int) -> None:
        self.entries += 1
        self.unpacked_bytes += size
        if cause := past_limits(
            self.settings,
            entries=max(self.entries, len(self.folders)),
            unpacked_bytes=self.unpacked_bytes,
            packed_bytes=self.packed_bytes,
        ):
            raise BadInput(f"{self.name}: {cause}")


def _has_drive(raw: str) -> bool:
    return raw[1:2] == ":" and PureWindowsPath(raw).is_absolute()


def _list_zip(archive: zipfile.ZipFile, listing: _Listing) -> Callable[[Any], IO[bytes]]:
    # zipfile never reads more of a member than its header declares.
    for member in archive.infolist():
        is_folder = member.filename.endswith(("/", "\\"))
        listing.add(member.filename, member.file_size, None if is_folder else member)
    return archive.open


def _list_tar(
    path: Path, listing: _Listing, stack: ExitStack, scratch: Path | None
) -> Callable[[Any], IO[bytes]]:
    """A compressed tar can only be read from its start, so copy its files into a plain zip."""
    spool = stack.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
    copies = stack.enter_context(zipfile.ZipFile(spool, "w"))
    copy_of: dict[str, zipfile.ZipInfo] = {}
    with tarfile.open(path, encoding="utf-8") as archive:
        for member in archive:
            name = member.name.translate(AS_LATIN_1)
            if member.isdir():
                listing.add(name, 0, None)
            elif member.islnk() and (original := copy_of.get(member.linkname)):
                listing.add(name, original.file_size, original)
            elif member.isfile():
                copy = zipfile.ZipInfo(str(listing.entries))
                copy.file_size = member.size
                if listing.add(name, member.size, copy):
                    content = archive.extractfile(member)
                    assert content is not None
                    with copies.open(copy, "w") as target:
                        shutil.copyfileobj(content, target)
                    copy_of[member.name] = copy
            else:  # Symbolic links and devices are never followed.
                listing.count(member.size)
    return copies.open


def past_limits(
    settings: Settings, *, entries: int, unpacked_bytes: int, packed_bytes: int
) -> str | None:
    """The limit that an archive with at least this content is past, in words."""
    if entries > settings.max_entries:
        return f"more than {settings.max_entries:,} entries (CONCEPTVIEWS_MAX_ENTRIES)"
    if unpacked_bytes > settings.max_unpacked_bytes:
        return (
            f"unpacks to more than {settings.max_unpacked_bytes:,} bytes "
            "(CONCEPTVIEWS_MAX_UNPACKED_BYTES)"
        )
    if unpacked_bytes > max(RATIO_APPLIES_FROM_BYTES, MAX_RATIO * packed_bytes):
        return (
            f"unpacks to more than {MAX_RATIO} times its size; "
            "if that is meant, store it without compression"
        )
    return None
