"""The options that give labels and metadata in tables, and say which columns hold what."""

from collections.abc import Mapping
from typing import Annotated, Any

from conceptviews.cli.options import given, option

_PANEL = "Tables (a column goes by its name, or by its number from 1 where there is no header)"

Labels = Annotated[
    str | None, option("TABLE", "Each object's label. Other columns are metadata.", _PANEL)
]
Metadata = Annotated[str | None, option("TABLE", "What else you know of each object.", _PANEL)]
TextColumn = Annotated[str | None, option("COLUMN", "The texts. Several are joined: 2,3.", _PANEL)]
LabelColumn = Annotated[str | None, option("COLUMN", "The labels.", _PANEL)]
ObjectColumn = Annotated[str | None, option("COLUMN", "The objects' names.", _PANEL)]


def table_fields(options: Mapping[str, Any]) -> dict[str, object]:
    """The fields of a job that those of these options set which its command has."""
    columns = given(**{role: options.get(f"{role}_column") for role in ("text", "label", "object")})
    return given(labels=options.get("labels"), metadata=options.get("metadata"), columns=columns)
