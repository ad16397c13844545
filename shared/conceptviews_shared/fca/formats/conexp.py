"""The files of two other programs: conexp-clj's JSON and Concept Explorer's `.cex`."""

import gc
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Annotated
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.context import FormalContext, named
from conceptviews_shared.fca.crosses import Crosses, SparseCrosses, best_layout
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
    objects, rows = [e.object for e in file.entries], [e.attributes for e in file.entries]
    listed = dict.fromkeys(chain(*rows) if file.attributes is None else file.attributes)

    def refusal(row: int, name: str) -> BadInput:
        cause = f"{quoted(objects[row])} has {quoted(name)}, which is not among the attributes"
        return source.error(f"the object {cause}")

    columns = {name: column for column, name in enumerate(listed)}
    return FormalContext(objects, listed, _crosses(rows, columns, refusal))


def write_json(context: FormalContext) -> bytes:
    rows = zip(
        context.objects, named(context.rows, np.array(context.attributes, object)), strict=True
    )
    entries = [{"object": name, "attributes": row} for name, row in rows]
    file = {"attributes": context.attributes, "adjacency-list": entries}
    return json.dumps(file, ensure_ascii=False).encode() + b"\n"


@_without_collecting()
def read_xml(source: Source) -> FormalContext:
    root, intents = _parse(source)
    contexts = root.findall("Contexts/Context")
    if len(contexts) != 1:
        raise source.error(f"expected one <Context>, but the file has {len(contexts)}")
    objects = contexts[0].findall("Objects/Object")
    attributes = contexts[0].findall("Attributes/Attribute")
    columns: dict[str, int] = {}
    for column, attribute in enumerate(attributes):
        if columns.setdefault(attribute.get("Identifier", ""), column) != column:
            cause = f"the attribute {quoted(_name(attribute))} has the Identifier of another"
            raise source.error(cause, int(attribute.get("line", 0)))
    rows = [intents.get(each.find("Intent"), {}) for each in objects]

    def refusal(row: int, key: str) -> BadInput:
        cause = f"{quoted(_name(objects[row]))} has the unknown attribute {quoted(key)}"
        return source.error(cause, rows[row][key])

    crosses = _crosses(rows, columns, refusal)
    return FormalContext(map(_name, objects), map(_name, attributes), crosses)


def _crosses(
    rows: Sequence[Collection[str]],
    columns: Mapping[str, int],
    refusal: Callable[[int, str], BadInput],
) -> Crosses:
    """From the keys of each row's attributes. `refusal` is given a row and its unknown key."""
    try:
        places = np.fromiter(map(columns.__getitem__, chain.from_iterable(rows)), np.int64)
    except KeyError as error:
        (key,) = error.args
        raise refusal(next(at for at, row in enumerate(rows) if key in row), key) from None
    return best_layout(SparseCrosses.of(np.cumsum([0, *map(len, rows)]), places, len(columns)))


def _parse(source: Source) -> tuple[Element, Mapping[Element | None, dict[str, int]]]:
    """The tree, whose elements with attributes also have a `line`, and each intent's keys' lines.

    The keys are left out of the tree, where they would take most of the time and memory.
    """
    parser, tree, intents = expat.ParserCreate(), TreeBuilder(), dict[Element | None, dict]()
    keys: dict[str, int] = {}

    def refuse_doctype(*_: object) -> None:  # Its entities could expand without bound.
        raise source.error("a ConExp file has no DOCTYPE", parser.CurrentLineNumber)

    def start(tag: str, given: dict[str, str]) -> None:
        nonlocal keys
        if tag == "HasAttribute":
            keys[given.get("AttributeIdentifier", "")] = parser.CurrentLineNumber
        elif tag == "Intent":
            keys = intents[tree.start(tag, given)] = {}
        else:
            tree.start(tag, {**given, "line": str(parser.CurrentLineNumber)} if given else given)

    parser.StartDoctypeDeclHandler, parser.StartElementHandler = refuse_doctype, start
    parser.EndElementHandler = lambda tag: tag == "HasAttribute" or tree.end(tag)
    parser.CharacterDataHandler = tree.data
    try:
        parser.Parse(source.text().lstrip(), True)
    except expat.ExpatError as error:
        cause = f"this is not XML ({expat.ErrorString(error.code)})"
        raise source.error(cause, error.lineno) from error
    return tree.close(), intents


def _name(element: Element) -> str:
    return element.findtext("Name", "").strip()
