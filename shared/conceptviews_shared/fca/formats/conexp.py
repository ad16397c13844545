"""The files of two other programs: conexp-clj's JSON and Concept Explorer's `.cex`."""

import gc
import json
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Annotated
from xml.parsers import expat

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.context import FormalContext, named
from conceptviews_shared.fca.crosses import SparseCrosses, best_layout
from conceptviews_shared.fca.formats.source import Source, quoted


@dataclass(slots=True)
class _Entry:
    object: str
    attributes: tuple[str, ...]


@dataclass
class _File:
    __pydantic_config__ = ConfigDict(coerce_numbers_to_str=True)

    entries: Annotated[list[_Entry], Field(alias="adjacency-list")]
    attributes: list[str] | None = None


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
        file = TypeAdapter(_File).validate_json(source.text())
    except ValidationError as error:
        finding = error.errors()[0]
        place = "".join(f"{step}: " for step in finding["loc"])
        raise source.error(f"no conexp-clj context ({place}{finding['msg']})") from error
    rows = [each.attributes for each in file.entries]
    listed = dict.fromkeys(chain(*rows) if file.attributes is None else file.attributes)
    columns = {name: column for column, name in enumerate(listed)}
    try:
        places = np.fromiter(map(columns.__getitem__, chain.from_iterable(rows)), np.int64)
    except KeyError as error:
        name = error.args[0]
        owner = next(each.object for each in file.entries if name in each.attributes)
        cause = f"the object {quoted(owner)} has {quoted(name)}, which is not among the attributes"
        raise source.error(cause) from None
    crosses = SparseCrosses.of(np.cumsum([0, *map(len, rows)]), places, len(columns))
    return FormalContext((each.object for each in file.entries), listed, best_layout(crosses))


def write_json(context: FormalContext) -> bytes:
    rows = zip(
        context.objects, named(context.rows, np.array(context.attributes, object)), strict=True
    )
    entries = [{"object": name, "attributes": row} for name, row in rows]
    file = {"attributes": context.attributes, "adjacency-list": entries}
    return json.dumps(file, ensure_ascii=False).encode() + b"\n"


def read_xml(source: Source) -> FormalContext:
    """Take the elements as they open, since a tree of them would take twice the time.

    As Concept Explorer writes them, the attributes come before the objects, and diagrams last.
    """
    parser, contexts = expat.ParserCreate(), 0
    objects: list[str] = []
    attributes: list[str] = []
    columns: dict[str | None, int] = {}
    starts, places, names = array("q"), array("q"), [""]

    def refusal(cause: str) -> BadInput:
        return source.error(cause, parser.CurrentLineNumber)

    def refuse_doctype(*_: object) -> None:  # Its entities could expand without bound.
        raise refusal("a ConExp file has no DOCTYPE")

    def add_to_name(text: str) -> None:
        names[-1] += text

    def start(tag: str, given: dict[str, str]) -> None:
        nonlocal names, contexts
        if tag == "HasAttribute":
            if (key := given.get("AttributeIdentifier", "")) not in columns or not objects:
                owner = quoted(names[-1].strip())
                raise refusal(f"{owner} has the unknown attribute {quoted(key)}")
            places.append(columns[key])
            return
        parser.CharacterDataHandler = add_to_name if tag == "Name" else None
        if tag == "Object":
            (names := objects).append("")
            starts.append(len(places))
        elif tag == "Attribute":
            if columns.setdefault(given.get("Identifier"), len(attributes)) != len(attributes):
                raise refusal("two attributes have the same Identifier")
            (names := attributes).append("")
        elif tag == "Context" and (contexts := contexts + 1) > 1:
            raise refusal("expected one <Context>, but the file has more")
        elif tag == "Lattices":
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
    crosses = SparseCrosses.of(np.append(starts, len(places)), np.asarray(places), len(attributes))
    return FormalContext(map(str.strip, objects), map(str.strip, attributes), best_layout(crosses))
