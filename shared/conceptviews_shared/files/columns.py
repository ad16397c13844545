"""Which columns of a table of samples hold the texts, the labels and the objects' names."""

from typing import Annotated

from pydantic import Field

from conceptviews_shared.records import Record

# Where a table has several of these, the first counts.
USUAL_TITLES = {
    "text": ("text", "document", "content", "body", "message", "review", "sentence"),
    "label": ("label", "class", "category", "topic", "target", "y"),
    "object": ("object", "path", "file", "filename", "image", "id"),
}
# The knowledge table that naming writes. Reports say so wherever they draw on a file of this name.
MODEL_LABELLED = "model-labelled-knowledge.csv"
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson", ".json", ".parquet")

_Column = Annotated[str, Field(min_length=1, max_length=500, coerce_numbers_to_str=True)]


class Columns(Record):
    """Each by its name, or by its number from 1, which needs no header."""

    text: _Column | None = None
    """Several, such as `title,body`, are joined."""
    label: _Column | None = None
    object: _Column | None = None

    def asked(self, role: str) -> list[str]:
        """The columns that were asked for as "text", "label" or "object"."""
        given = getattr(self, role) or ""
        parts = given.split(",") if role == "text" else [given]
        return [part.strip() for part in parts if part.strip()]

    def of_data(self, *, has_labels: bool) -> "Columns":
        """Where a table of labels is given, the label's column is one of its own."""
        return Columns(text=self.text) if has_labels else self

    def of_labels(self) -> "Columns":
        return Columns(label=self.label, object=self.object)

    def of_metadata(self) -> "Columns":
        return Columns(object=self.object)
