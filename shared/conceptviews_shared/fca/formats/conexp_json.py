"""conexp-clj's JSON: the attributes, and an adjacency list of objects."""

import json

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


def read(source: Source) -> FormalContext:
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


def write(context: FormalContext) -> bytes:
    entries = [
        {"object": name, "attributes": [context.attributes[at] for at in row.nonzero()[0]]}
        for name, row in zip(context.objects, context.incidence, strict=True)
    ]
    file = {"attributes": context.attributes, "adjacency-list": entries}
    return json.dumps(file, ensure_ascii=False).encode() + b"\n"
