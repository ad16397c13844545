"""The vectors that an image-text model, such as SigLIP, gives for images and for phrases."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field, field_validator

from conceptviews.extraction.models.network import LoadOptions
from conceptviews.extraction.steps.views import opened
from conceptviews.extraction.thumbnails import pictures_among
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.sources import ModelSource, uploaded
from conceptviews_shared.messages.status import DOWNLOADING
from conceptviews_shared.messages.views import Extracted
from conceptviews_shared.published import Published
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.plan import about, each, together
from conceptviews_shared.runtime.steps import StepContext, step

# Undated, so that it is looked up once and not for every job.
SIGLIP = {"model": "hf:google/siglip-base-patch16-224", "as_of": None}


class ImageTextInput(Record):
    """All that decides its vectors."""

    model: ModelSource | None = None
    """`hf:OWNER/NAME`, or a folder of Transformers. Unless given, SigLIP."""
    device: str | None = Field(default=None, pattern=r"^(auto|cpu|mps|cuda(:\d{1,2})?)$")
    precision: Literal["float32", "bfloat16"] | None = None
    """Unless given, float32. bfloat16 is faster on hardware that has it."""

    @field_validator("model")
    @classmethod
    def _from_the_hub(cls, model: object) -> object:
        if isinstance(model, Published) and not model.model.startswith("hf:"):
            raise ValueError("give hf:OWNER/NAME, or a folder of Transformers")
        return model

    @property
    def source(self) -> ModelSource:
        return self.model or Published.model_validate(SIGLIP)


class Vectors(Record):
    """Stored `.npy` files, each of a run of unit vectors. An unreadable image's is NaN."""

    model: str
    images: list[Artifact]
    phrases: list[Artifact]


if TYPE_CHECKING:
    from conceptviews.extraction.models.image_text import ImageTextModel

# Each step takes about a minute of one core, so that workers share them and little is lost.
_IMAGES_A_STEP, _PHRASES_A_STEP = 250, 1000


async def vectors(
    asked: ImageTextInput, extracted: Extracted, rows: list[int], phrases: list[str]
) -> Vectors:
    """The phrases' steps know nothing of the view, so every later job finds them done."""
    if isinstance(source := asked.source, Published):
        source = await about(source.model, fetch_image_text(source))
    model = ImageTextInput(model=source, device=asked.device, precision=asked.precision)
    of_images, of_phrases = await together(
        each(
            embed_images.stored(model, extracted.without_model(), rows[at : at + _IMAGES_A_STEP])
            for at in range(0, len(rows), _IMAGES_A_STEP)
        ),
        each(
            embed_phrases.stored(model, phrases[at : at + _PHRASES_A_STEP])
            for at in range(0, len(phrases), _PHRASES_A_STEP)
        ),
    )
    name = source.model if isinstance(source, Published) else uploaded(source).filename
    return Vectors(model=name, images=of_images, phrases=of_phrases)


@step(f"{DOWNLOADING} it (SigLIP has 0.8 GB), unless Hugging Face's cache has it", version=1)
def fetch_image_text(source: Published) -> Published:
    """The model's name with its commit."""
    from conceptviews.extraction.models.image_text import fetch

    return Published(model=fetch(source.model)[0])


@step("embedding the vocabulary", version=1, framework=True)
def embed_phrases(model: ImageTextInput, phrases: list[str], context: StepContext) -> np.ndarray:
    return _load(model, context).of_phrases(phrases, lambda n: context.progress(n, len(phrases)))


@step("embedding images to name from", version=1, framework=True)
def embed_images(
    model: ImageTextInput, extracted: Extracted, rows: list[int], context: StepContext
) -> np.ndarray:
    _, summary, data = opened(extracted, context)
    assert data
    images = pictures_among(data.read(rows), summary.seen_as)
    return _load(model, context).of_images(images, rows, lambda n: context.progress(n, len(rows)))


def _load(model: ImageTextInput, context: StepContext) -> "ImageTextModel":
    """It is loaded for each step, which takes a second."""
    from conceptviews.extraction.models.image_text import ImageTextModel, fetch, transformers_folder

    source = model.source
    name = source.model if isinstance(source, Published) else uploaded(source).name
    running = model.model_dump(include={"device", "precision"})
    options = LoadOptions(name, context.scratch, context.settings, **running)
    if isinstance(source, Published):
        return ImageTextModel(fetch(name)[1], options)
    path = context.store.path(uploaded(source).artifact)
    return ImageTextModel(transformers_folder(path, options), options)
