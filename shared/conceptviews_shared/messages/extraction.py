"""The extraction service's messages."""

import os
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    PlainSerializer,
    SerializationInfo,
    model_validator,
)

from conceptviews_shared.messages.base import FOR_KEY, Artifact, Message, Notice, Step
from conceptviews_shared.messages.preprocessing import Preprocessing, Side
from conceptviews_shared.messages.sources import BucketPrefix, File, ModelSource, Upload


def _not_in_key(name: str, info: SerializationInfo) -> str:
    return "" if info.context == FOR_KEY else name


# NumPy pads every name in an array to the longest.
_ClassName = Annotated[str, AfterValidator(lambda name: name[:500])]
ForErrors = Annotated[str, PlainSerializer(_not_in_key)]


class NetworkInput(Message):
    """All that decides a model's activations."""

    source: ModelSource
    preprocessing: Preprocessing = Preprocessing()
    layer: str | None = Field(default=None, min_length=1, max_length=500)
    """The last linear layer, where it is not found unaided."""
    trust: bool = False
    """Let the file run code of its own. A server refuses this."""


class ModelInput(NetworkInput):
    """A model to analyse. A bare source stands for one with no options."""

    name: str | None = Field(default=None, min_length=1, max_length=200)
    classes: File | None = None
    """A file that names the model's outputs, in order."""

    @model_validator(mode="before")
    @classmethod
    def _from_bare_source(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str | os.PathLike) else value


class LastMap(Message):
    """Where in a model its view was taken."""

    layer: str
    activation: str | None
    """Of the neurons that feed the layer, such as "relu", where it is recognised."""
    output: Literal["logits", "softmax", "log-softmax", "sigmoid", "other"]
    """What the model makes of the layer's result. For "other", only predictions were checked."""


class LabelMatching(Message):
    method: Literal["name", "id", "index", "sorted order", "numeric order", "none"]
    explanation: str


class Skipped(Message):
    object: str
    cause: str


class ExtractionSummary(Message):
    """How a view came about. A view file has only notices."""

    last_map: LastMap | None = None
    self_check_error: float | None = None
    """The largest difference between the model's output and the one that its view gives."""
    preprocessing: Preprocessing | None = None
    labels: LabelMatching | None = None
    skipped: list[Skipped] = Field(default_factory=list)
    notices: list[Notice] = Field(default_factory=list)


class ObjectList(Message):
    indices: list[int]
    """Rows of a view, the most wanted first."""


class Thumbnails(Message):
    images: dict[int, str]
    """A `data:` URI for each row that the budget reached."""


class ViewName(Message):
    name: str | None


class ReadViewName(Step[ViewName]):
    service = "extraction"
    title = "reading its name"

    file: Upload


class StoredView(Message):
    view: Artifact
    summary: Artifact
    collapsed: bool


class ImportView(Step[StoredView]):
    service = "extraction"
    title = "reading the view"

    file: Upload
    name: str


class Shard(Message):
    """A run of objects that one worker fetches alone."""

    kind: Literal["images", "bucket", "array"]
    artifact: Artifact
    """A zip of image files, a `BucketImages` message, or an `.npy` file."""
    count: int


class BucketImage(Message):
    key: str
    size: int
    modified: float


class BucketImages(Message):
    images: list[BucketImage]


class Dataset(Message):
    shards: list[Shard]
    index: Artifact
    """A stored `DataIndex`."""
    classes: list[str]
    """The class folders or the distinct labels, sorted as text, or an array file's own list."""
    numbered: bool = False
    """Whether the labels came as integers."""
    empty_classes: list[str] = Field(default_factory=list)
    notices: list[Notice] = Field(default_factory=list)


class DataIndex(Message):
    """The data's objects, in the order of its shards."""

    objects: list[str] | None
    """Each image's path inside the data."""
    labels: list[int]
    """Each object's place in `Dataset.classes`, or -1."""


class ShardData(Step[Dataset]):
    service = "extraction"
    title = "listing the data"

    data: Upload | BucketPrefix


class Backing(Message):
    backbone: NetworkInput | None


class FindBackbone(Step[Backing]):
    """Whether a model file is a head that `train` put on another model."""

    service = "extraction"
    title = "reading the model"

    file: Upload


class ExtractedShard(Message):
    activations: Shard
    skipped: dict[int, str]
    """Why each of these places in the shard has no row."""
    head: Artifact
    """An `.npz` of `weights` and `bias`, and `names` and `ids` where the model has them."""
    last_map: LastMap
    preprocessing: Preprocessing | None
    self_check_error: float


class ExtractShard(Step[ExtractedShard]):
    service = "extraction"
    title = "extracting"

    network: NetworkInput
    shard: Shard
    data_name: ForErrors


class ClassNames(Message):
    names: list[_ClassName]
    ids: list[_ClassName] | None = None


class ReadClassNames(Step[ClassNames]):
    service = "extraction"
    title = "reading class names"

    file: Upload


class AssembleView(Step[StoredView]):
    service = "extraction"
    title = "assembling the view"

    name: str
    dataset: Artifact
    stages: list[list[Artifact]]
    """Each shard's stored `ExtractedShard`: the backbone's if there is one, then the model's."""
    class_names: Artifact | None
    data_name: ForErrors
    classes_name: ForErrors


class SuggestPixelRange(Step[ExtractionSummary]):
    """The summary of a collapsed view, with the pixel range that works if there is one."""

    service = "extraction"
    title = "trying other pixel ranges"

    networks: list[NetworkInput]
    dataset: Artifact
    extracted: StoredView


class DrawThumbnails(Step[Thumbnails]):
    service = "extraction"
    title = "drawing thumbnails"

    dataset: Artifact
    view: Artifact
    objects: Artifact
    budget_bytes: int


class Pixels(Message):
    file: Artifact
    """An `.npz` of `x` (images × size × size × 3, uint8) and `objects`."""


class DecodeImages(Step[Pixels]):
    service = "extraction"
    title = "decoding images"

    dataset: Artifact
    size: Side
    data_name: ForErrors
