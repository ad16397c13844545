"""The few spellings among a table's many cells, and which of them are crosses.

As from `pandas.factorize`, each cell gets its place among the distinct cells, or -1 for none. That
needs no string for each cell. Spaces make no difference to a spelling.
"""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.bitsets import Flags
from conceptviews_shared.fca.kernels.compiling import compiler
from conceptviews_shared.fca.kernels.words import inlined, word_at
from conceptviews_shared.files.cells import cross

if TYPE_CHECKING:
    import pandas as pd

Bytes = NDArray[np.uint8]
Codes = NDArray[np.int8]
Known = NDArray[np.int64]
"""The hash, start and stop of each spelling. A stop of -1 marks a free row."""

_MOST_SPELLINGS = 127
"""Reading ends at the last of them, and the codes after it mean nothing."""
_SPACE = ord(" ")
# Counting the arrays' references for each cell would take most of the time.
kernel = compiler(error_model="numpy", _nrt=False)


def crosses_in(
    codes: NDArray, spellings: Iterable[object], refusal: Callable[[int, str], Exception]
) -> Flags:
    """The cells that say yes. `refusal` is given the flat place of one that says neither."""
    meanings = []
    for code, word in enumerate(str(each).strip() for each in spellings):
        meanings.append(cross(word))
        if meanings[-1] is None and (found := codes == code).any():
            raise refusal(int(found.argmax()), word)
    return cells_with(codes, meanings)


def cells_with(codes: NDArray, chosen: Iterable[object]) -> Flags:
    """The cells whose spelling is chosen. A few comparisons are quicker than looking each up."""
    first, *others = [code for code, each in enumerate(chosen) if each] or [-2]
    found = codes == first
    for code in others:
        found |= codes == code
    return found


def factorize_rows(
    content: bytes | memoryview, separator: str, line_end: str, wanted: Flags
) -> tuple[Codes, list[str], bytes] | None:
    """The codes and spellings of the `wanted` columns, and the other cells with their ends.

    None if a row does not have a cell for each column.
    """
    raw, known = np.frombuffer(content, np.uint8), np.full((_MOST_SPELLINGS, 3), -1)
    # These have room for any table of that size. What is never written takes no memory.
    codes = np.empty((len(raw) // len(wanted) + 1, len(wanted)), np.int8)
    others = np.empty(len(raw), np.uint8)
    rows, size = _number_rows(raw, ord(separator), ord(line_end), wanted, known, codes, others)
    skipped = np.count_nonzero(~wanted)
    codes = codes[:rows, skipped:] if wanted[skipped:].all() else codes[:rows, wanted]
    return (codes, _spellings(raw, known), others[:size].tobytes()) if rows else None


def factorize_texts(column: "pd.Series") -> tuple[Codes, list[str]]:
    """The codes and spellings of a column of texts that Arrow holds."""
    import pyarrow as pa

    texts = pa.array(column.array, pa.large_string())
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    starts = np.frombuffer(texts.buffers()[1], np.int64)[texts.offset :]
    raw, known = np.frombuffer(texts.buffers()[2], np.uint8), np.full((_MOST_SPELLINGS, 3), -1)
    codes = -column.array.isna().view(np.int8)
    _number_texts(raw, starts, known, codes)
    return codes, _spellings(raw, known)


def _spellings(raw: Bytes, known: Known) -> list[str]:
    spans = known[known[:, 2] >= 0, 1:].tolist()
    words = [raw[start:stop].tobytes().decode(errors="replace").strip() for start, stop in spans]
    if len(words) == _MOST_SPELLINGS and None not in map(cross, words):
        raise BadInput(f"yes and no are spelled in {len(words)} ways or more; use one for each")
    return words


@inlined
def _code(raw: Bytes, start: int, stop: int, known: Known) -> int:
    """The number of the spelling `raw[start:stop]`, which is entered if it is new."""
    mixed, code = 0, 0
    for at in range(start, stop):
        byte = raw[np.uint64(at)]
        mixed = mixed if byte == _SPACE else 257 * mixed + byte + 1
    while known[np.uint64(code), 0] != mixed and known[np.uint64(code), 2] >= 0:
        code += 1
    if known[np.uint64(code), 2] < 0:
        known[code, 0], known[code, 1], known[code, 2] = mixed, start, stop
    return code


@kernel
def _number_texts(raw: Bytes, starts: NDArray[np.int64], known: Known, codes: Codes) -> None:
    """A cell that is as the one before, in its `length` and masked `word`, takes its code."""
    code, length, word, mask = 0, -1, 0, 0
    for at in range(len(codes)):
        if codes[at]:
            continue
        start, stop = starts[at], starts[at + 1]
        is_word = start == stop or (stop - start < 8 and start + 8 <= len(raw))
        here = word_at(raw, start) if is_word and start < stop else 0
        if not is_word or stop - start != length or (here ^ word) & mask:
            code, length, word = _code(raw, start, stop, known), stop - start, here
            length, mask = (length, (1 << 8 * length) - 1) if is_word else (-1, 0)
        codes[at] = code
        if code == _MOST_SPELLINGS - 1:
            return


@kernel
def _number_rows(
    raw: Bytes,
    separator: int,
    line_end: int,
    wanted: Flags,
    known: Known,
    codes: Codes,
    others: Bytes,
) -> tuple[int, int]:
    """Return the number of rows and of bytes in `others`, or no rows if one does not fit."""
    at, row, column, size, last = 0, 0, 0, 0, len(wanted) - 1
    while at < len(raw) or column:
        start = at
        while at < len(raw) and raw[np.uint64(at)] != separator and raw[np.uint64(at)] != line_end:
            at += 1
        if (raw[at] if at < len(raw) else line_end) != (separator if column < last else line_end):
            return 0, 0
        at, code, repeats = at + 1, -1, 0
        if wanted[column]:
            code, length, same = _code(raw, start, at - 1, known), at - start, at
            # Most cells repeat the one before them, which is quicker to see than their spelling.
            limit = min(len(raw), at + length * (last - 1 - column))
            while same + 8 <= limit and word_at(raw, same) == word_at(raw, same - length):
                same += 8
            while same < limit and raw[np.uint64(same)] == raw[np.uint64(same - length)]:
                same += 1
            repeats = (same - at) // length
            at += repeats * length
        else:
            for byte in raw[start:at]:
                others[size], size = byte, size + 1
        codes[row, column : column + repeats + 1] = code
        if code == _MOST_SPELLINGS - 1:
            return row + 1, size
        row, column = (row, column + repeats + 1) if column < last else (row + 1, 0)
    return row, size
