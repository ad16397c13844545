"""How a view came about."""

from typing import Literal

from pydantic import Field

from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.records import Notice, Record


class LastMap(Record):
    """Where in a model its view was taken."""

    layer: str
    activation: str | None
    """Of the neurons that feed the layer, such as "relu", where it is recognised."""
    output: Literal["logits", "softmax", "log-softmax", "sigmoid", "other"]
    """What the model makes of the layer's result. For "other", only predictions were checked."""


class LabelMatching(Record):
    method: Literal["name", "id", "index", "sorted order", "numeric order", "none"]
    explanation: str


class Skipped(Record):
    object: str
    cause: str


class ExtractionSummary(Record):
    """How a view came about. A view file has only notices."""

    last_map: LastMap | None = None
    at: str | None = None
    """Where a view without weights was taken, such as "the output of layer3"."""
    model: str | None = None
    """A published model's full name, with the revision that was used."""
    encoder: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """The other model that gave the features, where the view had none."""
    self_check_error: float | None = None
    """The largest difference between the model's output and the one that its view gives."""
    preprocessing: Preprocessing | None = None
    framing: Preprocessing | None = Field(default=None, exclude_if=lambda value: value is None)
    """The stretch or crop that a transform of the caller's own was seen to make."""
    multilabel: bool | None = Field(default=None, exclude_if=lambda value: value is None)
    """Whether each output is a label of its own, where the model says so."""
    labels: LabelMatching | None = None
    skipped: list[Skipped] = Field(default_factory=list)
    unmatched_rows: list[str] = Field(default_factory=list)
    """The names in the tables of labels and metadata that stand for no single object."""
    notices: list[Notice] = Field(default_factory=list)

    @property
    def seen_as(self) -> Preprocessing | None:
        """How image files were cropped or stretched for the model, if that is known."""
        how = self.framing or self.preprocessing
        return how if how and how.size and how.interpolation else None
