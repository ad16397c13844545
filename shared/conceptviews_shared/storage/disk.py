"""Writing to a local disk that other accounts share, and that may lose power or fill up."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from conceptviews_shared.errors import BadInput, DiskFull, causes

# NumPy and HDF5 report a failed write without its cause. With less room than this, it is plain.
_FULL_BYTES = 2**16


def private_folder(home: Path, name: str) -> Path:
    """Create a folder of the cache, or take the one that is there, and close it to other accounts.

    A `home` that exists keeps its permissions, since it may be a folder that others use too.
    """
    folder = home / name
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise unusable_home(home, error) from error
    return folder


def unusable_home(home: Path, error: OSError) -> BadInput:
    return BadInput(f"{home}: cannot keep the cache here ({error.strerror}); set CONCEPTVIEWS_HOME")


def replace_durably(draft: Path, target: Path) -> None:
    """Rename `draft`, so that after a power cut `target` has all of its old content or its new."""
    _flush(draft, os.O_RDWR)  # Windows flushes only a file that is open for writing.
    draft.replace(target)
    with suppress(OSError):  # Windows and some network file systems cannot flush a folder.
        _flush(target.parent, os.O_RDONLY)


def _flush(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def writing_into(folder: Path, advice: str = "free some space") -> Iterator[None]:
    """Raise DiskFull for a failure that lack of space caused, whatever a reader took it for."""
    try:
        yield
    except Exception as error:
        for cause in causes(error):
            if isinstance(cause, DiskFull):
                raise DiskFull(*cause.args) from None
        numbers = {getattr(cause, "errno", None) for cause in causes(error)}
        if numbers & {errno.ENOSPC, errno.EDQUOT} or _is_full(folder):
            raise DiskFull(f"{folder}: the disk is full; {advice}") from error
        raise


def _is_full(folder: Path) -> bool:
    with suppress(OSError):
        usage = shutil.disk_usage(folder)
        return usage.free < _FULL_BYTES < usage.total  # Some mounts give no sizes at all.
    return False
