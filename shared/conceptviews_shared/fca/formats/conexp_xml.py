"""Concept Explorer's `.cex`."""

from xml.etree import ElementTree
from xml.parsers import expat

from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.formats.source import Source, quoted


def read(source: Source) -> FormalContext:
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
