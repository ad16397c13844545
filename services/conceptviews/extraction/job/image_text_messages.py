"""The steps that run an image-text model."""

from conceptviews_shared.messages.base import Artifact, Step
from conceptviews_shared.messages.image_text import ImageTextInput
from conceptviews_shared.messages.status import DOWNLOADING
from conceptviews_shared.published import Published
from conceptviews_shared.records import Record


class Pictorial(Record):
    has_pictures: bool


class LookForPictures(Step[Pictorial]):
    """An array may hold pictures, or the rows of a table."""

    title = "looking for pictures"

    dataset: Artifact


class FetchImageText(Step[Published]):
    """Gives its name with the commit."""

    title = f"{DOWNLOADING} it (SigLIP has 0.8 GB), unless Hugging Face's cache has it"

    source: Published


class EmbedPhrases(Step[Artifact]):
    title = "embedding the vocabulary"

    model: ImageTextInput
    phrases: list[str]


class EmbedImages(Step[Artifact]):
    title = "embedding images to name from"

    model: ImageTextInput
    dataset: Artifact
    view: Artifact
    summary: Artifact
    """The view's `ExtractionSummary`, which says how its model was shown the images."""
    rows: list[int]
