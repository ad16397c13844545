"""A context's file as its reader sees it: text, lines, limits and errors that name the place."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress, count
from pathlib import Path

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.text import decode, split_lines

MAX_FILE_BYTES = 512 * 2**20
MAX_CELLS = 2**28


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    """The file as the user knows it."""
    notify: Callable[[str], object] = warnings.warn
    """Takes what the user should know of how the file was read."""

    def content(self) -> bytes:
        if self.path.stat().st_size > MAX_FILE_BYTES:
            raise self.error(f"a context may have at most {MAX_FILE_BYTES >> 20} MB")
        return self.path.read_bytes()

    def text(self) -> str:
        if not (text := decode(self.content(), self.name)) or text.isspace():
            raise self.error("the file is empty")
        return text

    def lines(self) -> tuple[list[str], list[int]]:
        """The stripped lines that are not empty, and their numbers."""
        stripped = list(map(str.strip, split_lines(self.text())))
        return list(filter(None, stripped)), list(compress(count(1), stripped))

    def check_cells(self, objects: int, attributes: int) -> None:
        if objects * attributes > MAX_CELLS:
            raise self.error(
                f"{objects:,} objects × {attributes:,} attributes are more than the "
                f"{MAX_CELLS:,} cells that a context may have"
            )

    def error(self, cause: str, line: int | None = None) -> BadInput:
        return BadInput(f"{self.name}{f', line {line}' if line else ''}: {cause}")


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:40] + "…")
