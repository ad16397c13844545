"""Bytes into text."""

from charset_normalizer import from_bytes

from conceptviews_shared.errors import BadInput


def decode(content: bytes, name: str) -> str:
    """The text of the file `name`, in one of the encodings that editors and spreadsheets save."""
    # With no threshold, text is never refused for looking odd: a cross table looks very odd.
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1e9).best()
    if match is None or "\0" in str(match):
        raise BadInput(f"{name}: this is not text in UTF-8, UTF-16 or Windows-1252")
    return str(match)
