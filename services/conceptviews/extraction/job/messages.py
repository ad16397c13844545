"""The extraction service's messages."""

from pydantic import Field

from conceptviews.extraction.results import ExtractionSummary
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.heat import HeatMaps
from conceptviews_shared.messages.base import Artifact, Checked, Step
from conceptviews_shared.messages.sources import BucketPrefix, Upload
from conceptviews_shared.messages.views import (
    Dataset,
    Extracted,
    ForErrors,
    NetworkInput,
    NotInKey,
    Shard,
    Tables,
    Thumbnails,
)
from conceptviews_shared.preprocessing import Side
from conceptviews_shared.published import Published
from conceptviews_shared.records import Record
from conceptviews_shared.settings import Settings
from conceptviews_shared.views.labels import OutputNames


class ViewName(Record):
    name: str | None


class ReadViewName(Step[ViewName]):
    title = "reading its name"

    file: Upload


class ImportView(Step[Extracted]):
    title = "reading the view"
    version = 4

    file: Upload
    name: str
    tables: Tables = Tables()
    dataset: Artifact | None = None
    data_name: ForErrors = ""
    data_is_for_models: bool = False
    """Then it is no fault if the view is of other objects."""


class BucketImage(Record):
    key: str
    size: int
    modified: float


class BucketImages(Record):
    images: list[BucketImage]


class ShardData(Step[Dataset]):
    title = "listing the data"
    version = 2

    data: Upload | BucketPrefix
    columns: Columns = Columns()
    max_pixels: int = Field(default_factory=lambda: Settings().max_pixels)


class JoinTables(Step[Dataset]):
    title = "reading labels and metadata"

    dataset: Artifact
    tables: Tables
    data_name: ForErrors


class FoundBackbone(Record):
    backbone: NetworkInput | None


class FindBackbone(Step[FoundBackbone]):
    """Whether a model file is a head that `train` put on another model."""

    title = "reading the model"

    file: Upload


class PinRevision(Step[Published]):
    """The commit that a name stands for now. It is part of the key of each step that follows."""

    title = "looking up the model"

    source: Published


class ExtractedShard(Record):
    activations: Shard
    logits: Shard | None
    """Where the view has no head."""
    skipped: dict[int, str]
    """Why each of these places in the shard has no row."""
    head: Artifact
    """An `.npz` of `weights`, `bias`, `names` and `ids`, as far as the model has them."""
    described: ExtractionSummary


class ExtractShard(Step[ExtractedShard]):
    title = "extracting"
    version = 3

    network: NetworkInput
    shard: Shard
    data_name: ForErrors
    shared_data: NotInKey = ""
    """The digest of the data set, if the job runs other models on it too."""


class WrittenModel(Record):
    files: dict[str, Artifact]
    """`repaired.SUFFIX`, or the files of the folder `repaired/`."""
    network: NetworkInput
    """The same, as an input of further steps."""


class WriteHead(Step[WrittenModel]):
    title = "writing the model"

    network: NetworkInput
    shard: Shard
    """For a model that must be loaded first, and states no input."""
    old: Artifact
    new: Artifact
    """Both are an `.npz` of `weights` and `bias`."""


class CheckHead(Step[Checked]):
    """That the written model has the wanted head, and the activations that it had."""

    title = "checking the written model"

    before: ExtractedShard
    after: ExtractedShard
    wanted: Artifact


class ReadClassNames(Step[OutputNames]):
    title = "reading class names"
    version = 2

    file: Upload


class AssembleView(Step[Extracted]):
    title = "assembling the view"
    version = 4

    name: str
    dataset: Artifact
    stages: list[list[Artifact]]
    """Each shard's stored `ExtractedShard`: the backbone's if there is one, then the model's."""
    class_names: Artifact | None
    data_name: ForErrors
    classes_name: ForErrors


class SuggestPixelRange(Step[ExtractionSummary]):
    """The summary of a collapsed view, with the pixel range that works if there is one."""

    title = "trying other pixel ranges"

    networks: list[NetworkInput]
    dataset: Artifact
    extracted: Extracted


class DrawThumbnails(Step[Thumbnails]):
    title = "drawing thumbnails"
    version = 4

    dataset: Artifact
    view: Artifact
    summary: Artifact
    """The view's `ExtractionSummary`, which says how the model was shown the images."""
    texts: Artifact | None = None
    wanted: list[Artifact]
    budget_bytes: int


class DrawHeatMaps(Step[HeatMaps]):
    title = "drawing heat maps"
    version = 2

    networks: list[NetworkInput]
    dataset: Artifact
    view: Artifact
    summary: Artifact
    texts: Artifact | None
    wanted: list[Artifact]
    """Stored `ObjectList`s."""
    objects: int


class Pixels(Record):
    file: Artifact
    """An `.npz` of `x` (images × size × size × 3, uint8) and `objects`."""


class DecodeImages(Step[Pixels]):
    title = "decoding images"
    version = 2

    dataset: Artifact
    size: Side
    data_name: ForErrors
