"""Cutting a table's rows into blocks."""

from collections.abc import Iterator


def blocks_of(rows: int, width: int, cells: int) -> Iterator[slice]:
    """Runs of `rows` that hold at most so many `cells`, or else one row."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))
