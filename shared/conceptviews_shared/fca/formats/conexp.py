"""The files of two other programs: conexp-clj's JSON and Concept Explorer's `.cex`."""

import gc
import json
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count
from typing import Any, Literal
from xml.parsers import expat

import msgspec
import numpy as np

from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.context import FormalContext, named
from conceptviews_shared.fca.crosses import SparseCrosses, best_layout
from conceptviews_shared.fca.formats.source import Source, quoted

_Name = str | int | float


class _File(msgspec.Struct):
    entries: msgspec.Raw = msgspec.field(name="adjacency-list")
    attributes: list[_Name] | None = None

    def objects(self) -> list[Any]:
        """Each has the fields `object` and `attributes`."""

        def parsed(name: Any) -> list[Any]:
            entry = msgspec.defstruct(
                "Entry", [("object", _Name), ("attributes", tuple[name, ...])]
            )
            return msgspec.json.decode(self.entries, type=list[entry])  # type: ignore[valid-type]

        if self.attributes:
            # The parser then looks each name up, in half the time that it takes to make it anew.
            with suppress(msgspec.ValidationError):
                return parsed(Literal[tuple(map(str, self.attributes))])
        return parsed(_Name)


def _context(
    source: Source,
    objects: Sequence[_Name],
    attributes: Mapping[str, str],
    keys: Iterable[_Name],
    starts: np.ndarray,
    crosses: np.ndarray,
) -> FormalContext:
    """`attributes` has their names by key.

    Object i has the keys whose places in `keys` are `crosses[starts[i] : starts[i + 1]]`.
    """
    column_of, columns = dict(zip(attributes, count())), []
    for place, key in enumerate(map(str, keys)):
        if key not in column_of:
            owner = objects[starts.searchsorted((crosses == place).argmax(), "right") - 1]
            raise source.error(f"{quoted(str(owner))} has the unknown attribute {quoted(key)}")
        columns.append(column_of[key])
    table = SparseCrosses.of(starts, np.array(columns, np.int64)[crosses], len(attributes))
    return FormalContext(objects, attributes.values(), best_layout(table))


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Parsing makes many objects and no garbage, and looking for some would double its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_collecting()
def read_json(source: Source) -> FormalContext:
    try:
        file = msgspec.json.decode(source.text(), type=_File)
        entries = file.objects()
    except (msgspec.DecodeError, RecursionError) as error:
        raise source.error(f"no conexp-clj context ({error})") from error
    rows = [each.attributes for each in entries]
    keys = defaultdict[_Name, int](count().__next__)
    crosses = np.fromiter(map(keys.__getitem__, chain.from_iterable(rows)), np.int64)
    names = map(str, keys if file.attributes is None else file.attributes)
    attributes = {name: name for name in names}
    objects = [each.object for each in entries]
    return _context(source, objects, attributes, keys, np.cumsum([0, *map(len, rows)]), crosses)


def write_json(context: FormalContext) -> bytes:
    rows = zip(
        context.objects, named(context.rows, np.array(context.attributes, object)), strict=True
    )
    entries = [{"object": name, "attributes": row} for name, row in rows]
    file = {"attributes": context.attributes, "adjacency-list": entries}
    return json.dumps(file, ensure_ascii=False).encode() + b"\n"


def read_xml(source: Source) -> FormalContext:
    """Take the elements as they open, since a tree of them would take twice the time."""
    parser, contexts = expat.ParserCreate(), 0
    objects: list[str] = []
    attributes: list[str] = []
    listed: dict[str, None] = {}
    keys = defaultdict[str, int](count().__next__)
    starts, crosses, names = array("q"), array("q"), [""]

    def refusal(cause: str) -> BadInput:
        return source.error(cause, parser.CurrentLineNumber)

    def refuse_doctype(*_: object) -> None:  # Its entities could expand without bound.
        raise refusal("a ConExp file has no DOCTYPE")

    def add_to_name(text: str) -> None:
        names[-1] += text

    def start(tag: str, given: dict[str, str]) -> None:
        nonlocal names, contexts
        if tag == "HasAttribute":
            if names is not objects:
                raise refusal("a <HasAttribute> belongs to no <Object>")
            crosses.append(keys[given.get("AttributeIdentifier", "")])
            return
        parser.CharacterDataHandler = add_to_name if tag == "Name" else None
        if tag == "Object":
            (names := objects).append("")
            starts.append(len(crosses))
        elif tag == "Attribute":
            if (key := given.get("Identifier", "")) in listed:
                raise refusal("two attributes have the same Identifier")
            listed[key] = None
            (names := attributes).append("")
        elif tag == "Context" and (contexts := contexts + 1) > 1:
            raise refusal("expected one <Context>, but the file has more")
        elif tag == "Lattices":  # Diagrams come last, and name objects and attributes again.
            parser.StartElementHandler = None

    parser.StartDoctypeDeclHandler, parser.StartElementHandler = refuse_doctype, start
    parser.buffer_text = True
    try:
        parser.Parse(source.text().lstrip(), True)
    except expat.ExpatError as error:
        cause = f"this is not XML ({expat.ErrorString(error.code)})"
        raise source.error(cause, error.lineno) from error
    if not contexts:
        raise source.error("expected one <Context>, but the file has none")
    by_key = dict(zip(listed, map(str.strip, attributes), strict=True))
    rows = np.append(starts, len(crosses)), np.asarray(crosses)
    return _context(source, list(map(str.strip, objects)), by_key, keys, *rows)
