"""Writing to a local disk that may lose power, or fill up."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from conceptviews_shared.errors import DiskFull, causes

# NumPy and HDF5 report a failed write without its cause. With less room than this, it is plain.
_FULL_BYTES = 2**16


def replace_durably(draft: Path, target: Path) -> None:
    """Rename `draft`, so that after a power cut `target` has all of its old content or its new."""
    _flush(draft)
    draft.replace(target)
    with suppress(OSError):  # Some network file systems cannot flush a folder.
        _flush(target.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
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
