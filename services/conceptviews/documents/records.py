"""Documents as the rows of a table or the objects of a JSON Lines file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from conceptviews.documents.notices import listed
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.tables import read_table
from conceptviews_shared.files.text import decode

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
RECORD_SUFFIXES = (".csv", ".tsv", ".xlsx", *JSON_SUFFIXES)
# Where a file has several of these, the first counts.
TEXT_FIELDS = ("text", "document", "content", "body", "message", "review", "sentence")
LABEL_FIELDS = ("label", "class", "category", "topic", "target")


@dataclass(frozen=True)
class Record:
    line: int
    text: str
    label: str
    """Empty where there is none."""


def read_records(path: Path, name: str, *, labelled: bool) -> list[Record]:
    read = _json_records if name.lower().endswith(JSON_SUFFIXES) else _table_records
    return list(read(path, name, labelled))


def _table_records(path: Path, name: str, labelled: bool) -> Iterator[Record]:
    table = read_table(path, name)
    text = _find(TEXT_FIELDS, table.header.cells, name)
    label = _find(LABEL_FIELDS, table.header.cells, name) if labelled else None
    for row in table.rows:
        if row.cells != table.header.cells:  # Joined exports repeat their header.
            yield Record(row.line, row.cells[text], "" if label is None else row.cells[label])


def _json_records(path: Path, name: str, labelled: bool) -> Iterator[Record]:
    entries = dict(_json_objects(decode(path.read_bytes(), name), name))
    if not entries:
        raise BadInput(f"{name}: the file has no documents")
    fields = list(dict.fromkeys(field for entry in entries.values() for field in entry))
    text = fields[_find(TEXT_FIELDS, fields, name)]
    label = fields[_find(LABEL_FIELDS, fields, name)] if labelled else None
    for line, entry in entries.items():
        place = f"{name}, line {line}"
        yield Record(line, _value(entry, text, place), _value(entry, label, place).strip())


def _json_objects(text: str, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """One object a line, or one array of objects, whose places then serve as lines."""
    if text.lstrip().startswith("["):
        values = list(enumerate(_parse(text, name), 1))
    else:
        lines = enumerate(re.split(r"\r\n?|\n", text), 1)
        values = [(at, _parse(line, f"{name}, line {at}")) for at, line in lines if line.strip()]
    for line, value in values:
        if not isinstance(value, dict):
            raise BadInput(f'{name}, line {line}: expected {{"text": ..., "label": ...}}')
        yield line, {_plain_field(field): each for field, each in value.items()}


def _parse(text: str, place: str) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise BadInput(f"{place}: this is not JSON ({error})") from error


def _value(entry: dict[str, Any], field: str | None, place: str) -> str:
    value = entry.get(field) if field else None
    if isinstance(value, list | dict):
        raise BadInput(f"{place}: {field!r} must be one string or number")
    # pandas writes a column of integers that has a gap as 1.0 and NaN.
    if isinstance(value, float):
        return "" if value != value else str(value).removesuffix(".0")
    return "" if value is None else str(value)


def _find(wanted: Sequence[str], fields: Sequence[str], name: str) -> int:
    plain = [_plain_field(field).removesuffix("s") for field in fields]
    for field in wanted:
        if plain.count(stem := field.removesuffix("s")) > 1:
            raise BadInput(f"{name}: two columns are named {field!r}")
        if stem in plain:
            return plain.index(stem)
    raise BadInput(
        f"{name}: no column is named {wanted[0]!r} (or {listed(wanted[1:])}); "
        f"there are: {listed(fields)}"
    )


def _plain_field(field: str) -> str:
    return field.strip().casefold()
