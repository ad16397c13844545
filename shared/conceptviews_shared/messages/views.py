"""Models, data and views, as extraction takes them from other services and hands them on."""

import os
import re
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    PlainSerializer,
    SerializationInfo,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from conceptviews_shared.files.columns import (
    ClassName,
    ColumnName,
    ColumnNames,
    Columns,
    PredictionColumns,
)
from conceptviews_shared.heat import ShownFeature
from conceptviews_shared.messages.base import FOR_KEY, Artifact
from conceptviews_shared.messages.sources import AnyModel, Batches, File, Resource, Upload
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.records import Record


def _not_in_key(name: str, info: SerializationInfo) -> str:
    return "" if info.context == FOR_KEY else name


NotInKey = Annotated[str, PlainSerializer(_not_in_key)]
ForErrors = NotInKey


_DEVICE = r"^(auto|cpu|mps|cuda(:[0-9]{1,2})?)$"


class NetworkInput(Record):
    """All that decides a model's activations."""

    source: AnyModel
    preprocessing: Preprocessing = Preprocessing()
    layer: str | None = Field(default=None, min_length=1, max_length=500)
    """The last linear layer, where it is not found unaided."""
    at: str | None = Field(default=None, min_length=1, max_length=500)
    """Take the output of this layer, averaged over its positions or tokens."""
    weights: File | None = None
    """A checkpoint, for a source that is only an architecture."""
    device: str | None = Field(default=None, json_schema_extra={"pattern": _DEVICE})
    """Unless given, a GPU where there is one."""
    precision: Literal["float32", "bfloat16"] | None = None
    """For PyTorch. bfloat16 is faster on hardware that has it, and keeps fewer digits."""
    trust: bool = False
    """Let the file run code of its own. A server refuses this."""
    transform: SkipJsonSchema[Resource | None] = Field(None, exclude_if=lambda given: not given)
    """The caller's own function from an image to a tensor, an image processor or a tokenizer."""

    @field_validator("device")
    @classmethod
    def _known_device(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(_DEVICE, name):
            raise ValueError("give cpu, cuda, a numbered GPU such as cuda:1, mps or auto")
        return name


class ModelInput(NetworkInput):
    """A model to analyse. A bare source stands for one with no options."""

    name: str | None = Field(default=None, min_length=1, max_length=200)
    classes: File | None = None
    """A file that names the model's outputs, in order."""

    @model_validator(mode="before")
    @classmethod
    def _from_bare_source(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str | os.PathLike) else value


class Predictions(Record):
    """A table of a model's answers."""

    table: Upload
    needs_labels: bool = True


class CallersView(Record):
    """What a client has extracted with a model that only it can run, for a server to analyse."""

    name: str = Field(min_length=1, max_length=200)
    view: Upload
    summary: Artifact
    dataset: Artifact | None = None
    heat_maps: Artifact | None = None
    triggers: Artifact | None = None


ViewSource = ModelInput | Upload | Predictions | CallersView


class JobColumns(Columns):
    """Each by its name, or by its number from 1, which needs no header."""

    prediction: ColumnNames = ()
    score: ColumnNames = ()
    """In a table of predictions: the positive class's score, or one for each class."""
    ignore: ColumnNames = ()
    """Columns that are to describe no slice."""
    group: ColumnName | None = None
    """Rows with the same value here, such as a patient's images, are not independent."""


class Tables(Record):
    """What a job says of its rows, and of how scores become answers."""

    labels: File | None = None
    """Replaces the labels of the data and of the views. Its other columns are metadata."""
    metadata: File | None = None
    columns: JobColumns = JobColumns()
    """For those two, for tables of predictions, and for data that is a table."""
    groups: File | None = None
    """A JSON list with a value for each row, in place of a column of groups."""
    threshold: float | None = None
    """With two classes, the score from which the positive one is predicted."""
    positive: ClassName = None
    """The positive class of a table of predictions. Unless given, the second in sorted order."""

    def tables(self) -> "Tables":
        """Without the other fields of a job that extends this class."""
        return Tables(**{field: getattr(self, field) for field in Tables.model_fields})

    def of_predictions(self, source: Predictions) -> PredictionColumns:
        """Where other tables are given, the columns of labels and of groups may be theirs."""
        columns = self.columns
        return PredictionColumns(
            **columns.model_dump(include={"prediction", "score", "ignore"}),
            label=() if self.labels else columns.asked("label"),
            text=columns.asked("text"),
            object=() if self.labels or self.metadata else columns.asked("object"),
            group=None if self.labels or self.metadata else columns.group,
            threshold=self.threshold,
            positive=self.positive,
            needs_labels=source.needs_labels,
        )

    def columns_of_data(self) -> Columns:
        return self.columns.of_data(has_labels=self.labels is not None)


class ObjectList(Record):
    indices: list[int]
    """Rows of a view, the most wanted first."""
    spare: list[int] = Field(default_factory=list)
    """Further rows, for the room that is left once every list's `indices` have their pictures."""
    features: list[ShownFeature] = Field(default_factory=list)
    """Those that get heat maps over some of these rows, the most wanted first."""


def features_in(lists: Sequence[ObjectList]) -> list[ShownFeature]:
    """The lists take turns, and features that need spare rows come last."""
    turns = zip_longest(*(each.features for each in lists))
    first = {row for each in lists for row in each.indices}
    return sorted(filter(None, chain(*turns)), key=lambda each: not first.issuperset(each.rows))


class Thumbnails(Record):
    images: dict[int, str]
    """A `data:` URI for each row that the budget reached."""
    texts: dict[int, str] = Field(default_factory=dict)
    """The same for objects that are texts."""


class Shard(Record):
    """A run of objects that one worker fetches alone."""

    kind: Literal["images", "bucket", "array", "texts"]
    artifact: Artifact
    """A zip of image files, a `BucketImages` message, an `.npy` file, or a JSON list of texts."""
    count: int
    max_pixels: int | None = None
    """Larger images are skipped. It stands here to be part of the key of each step that reads."""
    lent: bool = Field(default=False, exclude_if=lambda lent: not lent)
    """Whether the artifact is only the `Resource` of some `OpenedData`."""


class Dataset(Record):
    shards: list[Shard]
    inventory: Artifact
    """Extraction's stored `Inventory`: the names, labels and metadata, in the shards' order."""


RUNNABLE = "a model that runs on images or texts"


class Extracted(Record):
    """A stored view, and where it came from."""

    view: Artifact
    summary: Artifact
    traits: list[str]
    """What analyses may need of it, such as "a head", "labels", "texts" and "pictures"."""
    collapsed: bool
    dataset: Artifact | None = None
    """A stored `Dataset`, if the objects themselves are at hand."""
    texts: Artifact | None = None
    """A JSON list with the text of each row of the view, if its objects are texts."""
    networks: list[NetworkInput] = Field(default_factory=list)
    """What made the view, if the job did: a model, or a backbone and its head."""
    batches: Batches | None = None
    """The data, if it was a Dataset or a DataLoader. `dataset` is then only for showing it."""
    triggers: Artifact | None = None
    """A stored `TriggerSearch`, from a client that runs the model itself."""

    @property
    def has_pictures(self) -> bool:
        return "pictures" in self.traits

    @property
    def can_be_shown(self) -> bool:
        return self.has_pictures or self.texts is not None

    def with_model(self, **fields: object) -> "Extracted":
        """With the `networks` and `batches` that made it, or the `triggers` that a client found."""
        traits = [*self.traits, RUNNABLE] if self.can_be_shown else self.traits
        return self.model_copy(update={**fields, "traits": traits})

    def without_model(self) -> "Extracted":
        """For a step that runs no model, and so needs nothing from the caller's process."""
        return self.model_copy(update={"networks": [], "batches": None})
