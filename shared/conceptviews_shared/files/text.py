"""Bytes into text."""

from conceptviews_shared.errors import BadInput

ENCODINGS = ["utf-8", "windows-1252"]


def decode(content: bytes, name: str) -> str:
    """The text of the file `name`, in one of the encodings that editors and spreadsheets save."""
    from bs4 import UnicodeDammit

    if not content:  # UnicodeDammit would log that it could not be decoded.
        return ""
    # A byte order mark decides, and then this order. Guessing by statistics misreads short files.
    read = UnicodeDammit(content, user_encodings=ENCODINGS)
    text = read.unicode_markup or ""
    if "\0" in text or read.original_encoding not in [
        None,
        read.detector.sniffed_encoding,
        *ENCODINGS,
    ]:
        raise BadInput(f"{name}: this is not text in UTF-8, UTF-16 or Windows-1252")
    return text
