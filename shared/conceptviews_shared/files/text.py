"""Bytes into text, and the texts in the files of a folder or archive."""

import re
from collections.abc import Callable

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import Archive

ENCODINGS = ["utf-8", "windows-1252"]
MAX_TEXT_BYTES = 512 * 2**20
UNDECODABLE = "Left out, as not text in UTF-8, UTF-16 or Windows-1252"
# Inside they are zip files, whose members would otherwise pass for documents.
_OFFICE = (".docx", ".pptx", ".xlsm", ".odt", ".odp", ".ods", ".epub", ".pages", ".numbers")


def decode(content: bytes, name: str) -> str:
    """The text of the file `name`, in one of the encodings that editors and spreadsheets save."""
    from bs4 import UnicodeDammit

    if not content:  # UnicodeDammit would log that it could not be decoded.
        return ""
    # A byte order mark decides, and then this order. Guessing by statistics misreads short files.
    read = UnicodeDammit(content, user_encodings=ENCODINGS)
    text = read.unicode_markup or ""
    allowed = [None, read.detector.sniffed_encoding, *ENCODINGS]
    if "\0" in text or read.original_encoding not in allowed:
        raise BadInput(f"{name}: this is not text in UTF-8, UTF-16 or Windows-1252")
    return text


def split_lines(text: str) -> list[str]:
    """Split at the line ends of Unix, Windows and old Macs, and at no other character."""
    if any(other in text for other in "\v\f\x1c\x1d\x1e\x85\u2028\u2029"):
        return re.split(r"\r\n?|\n", text.rstrip("\r\n"))
    return text.splitlines()  # It is several times as quick.


def check_text_size(size: int, name: str) -> None:
    if size > MAX_TEXT_BYTES:
        raise BadInput(f"{name}: one job reads at most {MAX_TEXT_BYTES >> 20} MB of text")


def read_text_files(
    archive: Archive, progress: Callable[[float, float], None]
) -> dict[str, str | None]:
    """Each file's text, or None if it holds something else."""
    if archive.name.lower().endswith(_OFFICE):
        raise BadInput(f"{archive.name}: this is an office file; save it as plain text or CSV")
    check_text_size(sum(archive.files.values()), archive.name)
    texts: dict[str, str | None] = {}
    for done, file in enumerate(archive.files):
        progress(done, len(archive.files))
        content = archive.read(file)
        try:
            texts[file] = decode(content, file)
        except BadInput:
            texts[file] = None
    return texts
