"""The public data that tests and benchmarks check against. It is not part of the project."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
REFERENCE = Path(os.environ.get("CONCEPTVIEWS_REFERENCE_DATA", PROJECT.parent / "shared" / "data"))


def unpacked(archive):
    """The folder that one of the reference archives holds, unpacked once into a cache."""
    folder = PROJECT / ".cache" / "reference" / Path(archive).stem
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            shutil.unpack_archive(REFERENCE / archive, scratch)
            if not folder.exists():
                Path(scratch, folder.name).rename(folder)
    return folder


@pytest.fixture(scope="session")
def reference():
    if not REFERENCE.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no reference data in {REFERENCE}: set CONCEPTVIEWS_REFERENCE_DATA")
    return REFERENCE
