"""Which columns of a table of samples hold the texts, the labels and the objects' names."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from conceptviews_shared.records import Record

PLAINLY_LABELS = ("label", "y_true", "true_label")
# Where a table has several of these, the first counts.
USUAL_TITLES = {
    "text": ("text", "document", "content", "body", "message", "review", "sentence"),
    "label": (*PLAINLY_LABELS, "class", "category", "topic", "target", "y"),
    "object": ("object", "path", "file", "filename", "image", "id"),
    "prediction": ("prediction", "predicted", "pred", "y_pred", "predicted_label"),
    "score": (
        "score",
        "probability",
        "prob",
        "proba",
        "y_score",
        "y_prob",
        "y_proba",
        "confidence",
    ),
}
# The knowledge table that naming writes. Reports say so wherever they draw on a file of this name.
MODEL_LABELLED = "model-labelled-knowledge.csv"
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson", ".json", ".parquet")

ColumnName = Annotated[str, Field(min_length=1, max_length=500, coerce_numbers_to_str=True)]
_Listed = Annotated[
    ColumnName | None,
    BeforeValidator(lambda v: ",".join(map(str, v)) if isinstance(v, list | tuple) else v),
]


class Columns(Record):
    """Each by its name, or by its number from 1, which needs no header."""

    text: _Listed = None
    """Several, such as `title,body`, are joined."""
    label: _Listed = None
    """Several, such as `cat,dog`, each hold 0 or 1 for a class."""
    object: ColumnName | None = None

    def asked(self, role: str) -> list[str]:
        """The columns that were asked for as "text", "label" or "object"."""
        given = getattr(self, role, None) or ""
        parts = [given] if role == "object" else given.split(",")
        return [part.strip() for part in parts if part.strip()]

    def of_data(self, *, has_labels: bool) -> "Columns":
        """Where a table of labels is given, the label's column is one of its own."""
        return Columns(text=self.text) if has_labels else self

    def of_labels(self) -> "Columns":
        return Columns(label=self.label, object=self.object)

    def of_metadata(self) -> "Columns":
        return Columns(object=self.object)


ColumnNames = Annotated[
    tuple[ColumnName, ...],
    BeforeValidator(
        lambda given: (
            [given] if isinstance(given, str | int) else list(() if given is None else given)
        )
    ),
]
ClassName = Annotated[str | None, BeforeValidator(lambda v: None if v is None else str(v))]


class PredictionColumns(Record):
    """How to read a table of predictions: the arguments of `View.from_table`."""

    label: ColumnNames = ()
    prediction: ColumnNames = ()
    score: ColumnNames = ()
    threshold: float | None = None
    positive: ClassName = None
    group: ColumnName | None = None
    text: ColumnNames = ()
    object: ColumnNames = ()
    ignore: ColumnNames = ()
    needs_labels: bool = True
