import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conceptviews.gateway.uploads import unpacked_sizes


def zip_of(sizes, comment=b""):
    """Only the directory holds the sizes, so they may be of any magnitude."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.comment = comment
        for index, size in enumerate(sizes):
            archive.writestr(f"é/{index}", b"")
            archive.filelist[-1].file_size, archive.filelist[-1].comment = size, comment[:9]
    return file.getvalue()


@pytest.mark.parametrize("zip64_from", [0, zipfile.ZIP_FILECOUNT_LIMIT])
@pytest.mark.parametrize("comment", [b"", b"x" * 0xFFFF], ids=["plain", "commented"])
def test_the_sizes_are_those_that_zipfile_reads(monkeypatch, zip64_from, comment):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", zip64_from)
    sizes = [0, 7, 2**32 - 1, 2**40]
    content = zip_of(sizes, comment)
    assert [member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).filelist] == sizes
    assert list(unpacked_sizes(io.BytesIO(content))) == sizes


@given(st.integers(0, 300), st.binary(max_size=8), st.integers(0, 300))
def test_a_damaged_zip_raises_nothing(at, noise, cut):
    content = zip_of([1, 2**40])
    damaged = content[:at] + noise + content[at + cut :]
    assert len(list(unpacked_sizes(io.BytesIO(damaged)))) <= 2
