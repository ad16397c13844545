"""A file that names a model's outputs: lines of text, JSON or a table."""

import json
import re
from pathlib import Path
from typing import Any

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import is_archive
from conceptviews_shared.files.tables import read_table
from conceptviews_shared.files.text import decode
from conceptviews_shared.views.labels import OutputNames

MAX_BYTES = 64 * 2**20
_COLUMNS = {
    "index": r"(class |label )?(index|idx|number|no)|#|",
    "name": r"(class |label |display )?name|class|label|category",
    "id": r"(class |label |wordnet )?id|wnid|synset|folder",
}
_AFTER_ID = r"(?P<key>n\d{8})[\s,;:]+(?P<name>.+)"
_NUMBERED = (
    r"(?P<key>\d+)[.)]?[\s,;:]+(?P<name>.+)",
    r"(?P<name>.*?\S) *[,;:\t] *(?P<key>\d+)",
)


def read_class_names(path: Path, name: str) -> OutputNames:
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{name}: a file of class names may have at most {MAX_BYTES >> 20} MB")
    if is_archive(path):
        return _from_table(path, name)
    text = decode(path.read_bytes(), name).strip()
    if text.startswith(("[", "{")) or name.lower().endswith(".json"):
        return _from_json(text, name)
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith("# ")]
    if not lines:
        raise BadInput(f"{name}: it names no classes")
    # A list of names may hold commas too, so only a header makes a table.
    if any(_is_header(line) for line in lines[:10]):
        return _from_table(path, name)
    ids, names = _keyed(lines, _AFTER_ID)
    if ids:
        return OutputNames(names=[each.partition(",")[0] for each in names], ids=ids)
    for form in _NUMBERED:
        numbers, names = _keyed(lines, form)
        # In `20 km/h` and `1 euro`, the number is part of the name.
        if len(set(names)) > 1 and any(re.fullmatch("0*[01]", number) for number in numbers):
            return OutputNames(names=_in_order(numbers, names, name))
    cells = re.split(r"\s*[,;\t]\s*", lines[0]) if len(lines) == 1 else lines
    names = list(map(_unquoted, cells))
    return OutputNames(names=names[1:] if _column(names[0]) == "name" else names)


def _keyed(lines: list[str], form: str) -> tuple[list[str], list[str]]:
    """Each line's key and name, if all lines have this form."""
    found = [match for line in lines if (match := re.fullmatch(form, line))]
    if len(found) < len(lines):
        return [], []
    return [match["key"] for match in found], [_unquoted(match["name"]) for match in found]


def _unquoted(text: str) -> str:
    return re.sub(r"""^(["'])(.+)\1,?$""", r"\2", text)


def _column(title: str) -> str | None:
    plain = re.sub(r"[\s_]+", " ", title).strip(' "').casefold()
    return next((role for role, titles in _COLUMNS.items() if re.fullmatch(titles, plain)), None)


def _is_header(line: str) -> bool:
    roles = [_column(cell) for cell in re.split(r"[,;\t|]", line)]
    return len(roles) > 1 and ("name" in roles or {"index", "id"} <= set(roles))


def _from_table(path: Path, name: str) -> OutputNames:
    table = read_table(path, name)
    columns = {
        _column(title): [row.cells[place] for row in table.rows]
        for place, title in reversed(list(enumerate(table.header.cells)))
    }
    if not all(columns.get("name") or [""]):
        raise BadInput(f"{name}: the table needs a column 'name', filled in for each class")
    if "index" not in columns and all(map(str.isdecimal, columns.get("id", [""]))):
        columns["index"] = columns.pop("id")
    order = columns.get("index", range(len(table.rows)))
    ids = _in_order(order, columns["id"], name) if "id" in columns else None
    return OutputNames(names=_in_order(order, columns["name"], name), ids=ids)


def _from_json(text: str, name: str) -> OutputNames:
    """A list, {index: name}, {index: [id, name]}, {name: index}, or a config with `id2label`."""
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name}: this is not valid JSON ({error})") from error
    if isinstance(entries, dict) and isinstance(entries := entries.get("id2label", entries), dict):
        keys, values = list(entries), list(entries.values())
        by_name = all(isinstance(value, int) for value in values)
        entries = _in_order(values, keys, name) if by_name else _in_order(keys, values, name)
    if isinstance(entries, list) and entries:
        if all(isinstance(entry, str | int) for entry in entries):
            return OutputNames(names=list(map(str, entries)))
        if all(isinstance(entry, list) and len(entry) == 2 for entry in entries):
            return OutputNames(names=[str(e[1]) for e in entries], ids=[str(e[0]) for e in entries])
    raise BadInput(f"{name}: give a list of names, or an object from output numbers to names")


def _in_order(numbers: Any, values: list[Any], name: str) -> list[Any]:
    """Sort values by their numbers, which count from 0 or 1 and may be written 007 or 7.0."""
    plain = (re.sub(r"^0+(?=\d)|\.0+$", "", str(number)) for number in numbers)
    by_number = dict(zip(plain, values, strict=True))
    first = 0 if "0" in by_number else 1
    wanted = [str(number) for number in range(first, first + len(values))]
    if missing := [number for number in wanted if number not in by_number]:
        raise BadInput(f"{name}: its numbers must leave no gap, but {missing[0]} is absent")
    return [by_number[number] for number in wanted]
