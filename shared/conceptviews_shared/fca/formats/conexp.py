"""The files of two other programs: conexp-clj's JSON and Concept Explorer's `.cex`."""

import json
from xml.etree import ElementTree
from xml.parsers import expat

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.formats.source import Source, quoted


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    object: str
    attributes: list[str]


class _File(BaseModel):
    model_config = _Entry.model_config

    attributes: list[str] | None = None
    entries: list[_Entry] = Field(alias="adjacency-list")


def read_json(source: Source) -> FormalContext:
    try:
        file = _File.model_validate_json(source.text())
    except ValidationError as error:
        finding = error.errors()[0]
        place = "".join(f"{step}: " for step in finding["loc"])
        raise source.error(f"no conexp-clj context ({place}{finding['msg']})") from error
    mentioned = (name for entry in file.entries for name in entry.attributes)
    attributes = dict.fromkeys(mentioned if file.attributes is None else file.attributes)
    columns = {name: column for column, name in enumerate(attributes)}
    incidence = source.empty_table(len(file.entries), len(columns))
    for row, entry in enumerate(file.entries):
        for name in entry.attributes:
            if name not in columns:
                raise source.error(
                    f"the object {quoted(entry.object)} has {quoted(name)}, "
                    "which is not among the attributes"
                )
            incidence[row, columns[name]] = True
    return FormalContext((entry.object for entry in file.entries), attributes, incidence)


def write_json(context: FormalContext) -> bytes:
    entries = [
        {"object": name, "attributes": [context.attributes[at] for at in row.nonzero()[0]]}
        for name, row in zip(context.objects, context.incidence, strict=True)
    ]
    file = {"attributes": context.attributes, "adjacency-list": entries}
    return json.dumps(file, ensure_ascii=False).encode() + b"\n"


def read_xml(source: Source) -> FormalContext:
    root = _parse(source)
    contexts = root.findall("Contexts/Context")
    if len(contexts) != 1:
        raise source.error(f"expected one <Context>, but the file has {len(contexts)}")
    objects = contexts[0].findall("Objects/Object")
    attributes = contexts[0].findall("Attributes/Attribute")
    columns: dict[str | None, int] = {}
    for column, attribute in enumerate(attributes):
        if columns.setdefault(attribute.get("Identifier"), column) != column:
            cause = f"the attribute {quoted(_name(attribute))} has the Identifier of another"
            raise source.error(cause, int(attribute.attrib["line"]))
    incidence = source.empty_table(len(objects), len(attributes))
    for row, element in enumerate(objects):
        for cross in element.iterfind("Intent/HasAttribute"):
            if (identifier := cross.get("AttributeIdentifier", "")) not in columns:
                cause = f"{quoted(_name(element))} has the unknown attribute {quoted(identifier)}"
                raise source.error(cause, int(cross.attrib["line"]))
            incidence[row, columns[identifier]] = True
    return FormalContext(map(_name, objects), map(_name, attributes), incidence)


def _parse(source: Source) -> ElementTree.Element:
    """The tree, with each element's line as one more attribute."""
    parser, tree = expat.ParserCreate(), ElementTree.TreeBuilder()

    def refuse_doctype(*_: object) -> None:  # Its entities could expand without bound.
        raise source.error("a ConExp file has no DOCTYPE", parser.CurrentLineNumber)

    def start(tag: str, attributes: dict[str, str]) -> None:
        tree.start(tag, {**attributes, "line": str(parser.CurrentLineNumber)})

    parser.StartDoctypeDeclHandler, parser.StartElementHandler = refuse_doctype, start
    parser.EndElementHandler, parser.CharacterDataHandler = tree.end, tree.data
    try:
        parser.Parse(source.text().lstrip(), True)
    except expat.ExpatError as error:
        cause = f"this is not XML ({expat.ErrorString(error.code)})"
        raise source.error(cause, error.lineno) from error
    return tree.close()


def _name(element: ElementTree.Element) -> str:
    return element.findtext("Name", "").strip()
