"""The options and steps of naming."""

from pydantic import Field

from conceptviews.auditing.naming.results import Phrases, Shortlist
from conceptviews_shared.messages.base import Artifact, Part, Step
from conceptviews_shared.messages.image_text import ImageTextInput, Vectors
from conceptviews_shared.messages.sources import File, Upload
from conceptviews_shared.records import Seed


class NamingOptions(ImageTextInput):
    name_features: bool = False
    """For images, this downloads SigLIP (0.8 GB), unless `model` is another."""
    vocabulary: File | None = None
    """A text file with a phrase on each line, in place of the built-in ones."""
    objects: int | None = Field(default=None, ge=20, le=20_000)
    """The most that are looked at. Unless given, 1,000 images or 6,000 texts."""

    @property
    def wanted(self) -> bool:
        return bool(self.name_features or self.vocabulary or self.model)


class ReadVocabulary(Step[Phrases]):
    title = "reading the vocabulary"
    version = 2

    file: Upload | None


class DrawShortlist(Step[Shortlist]):
    title = "choosing examples to name from"

    view: Artifact
    features: Artifact
    """The view of the learned features, and `summary` their `FeatureSummary`."""
    summary: Artifact
    members: Artifact
    """A JSON object with the rows of each slice."""
    most: int | None
    of_texts: bool
    seed: Seed


class ChooseNames(Step[Part]):
    """Gives FeatureNames and `names.csv`. For images, it also gives a knowledge table."""

    title = "choosing names"
    version = 3

    view: Artifact
    features: Artifact
    shortlist: Artifact
    phrases: Artifact | None
    objects: Vectors | Artifact
    """The vectors of the shortlist and of the phrases, or a JSON list with the text of each row."""
    seed: Seed


class ListFeatures(Step[Part]):
    """Gives FeatureNames, which may be empty, and `features.csv`."""

    title = "listing the features"

    summary: Artifact
    audit: Artifact
    names: Part | None
    wanted: bool
