"""Vectors from published encoders: features for `--embed`, and SigLIP's for naming from images."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field, field_validator

from conceptviews.extraction.data.inventory import NOWHERE
from conceptviews.extraction.models import hub, hugging_face
from conceptviews.extraction.models.network import runs
from conceptviews.extraction.steps.networks import (
    ExtractedShard,
    extract_shard,
    load_options,
    skipped_in,
)
from conceptviews.extraction.steps.views import concatenated, opened
from conceptviews.extraction.thumbnails import pictures_among
from conceptviews_shared.errors import BadInput, require_extra
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.sources import ModelSource, uploaded
from conceptviews_shared.messages.status import DOWNLOADING
from conceptviews_shared.messages.views import Dataset, Extracted, NetworkInput
from conceptviews_shared.published import Published
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.artifacts import Stored, Texts
from conceptviews_shared.runtime.plan import about, each, read, together
from conceptviews_shared.runtime.steps import StepContext, step

if TYPE_CHECKING:
    from conceptviews.extraction.models.pytorch.encoders import Encoder

# Undated, so that they are looked up once and not for every job.
SIGLIP = Published(model="hf:google/siglip-base-patch16-224", as_of=None)
_FOR_TEXTS = Published(model="hf:sentence-transformers/all-MiniLM-L6-v2", as_of=None)
_FOR_IMAGES = Published(model="hf:timm/mobilenetv3_small_100.lamb_in1k", as_of=None)
# Each step takes about a minute of one core, so that workers share them and little is lost.
_IMAGES_A_STEP, _PHRASES_A_STEP = 250, 1000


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


class Vectors(Record):
    """Stored `.npy` files, each of a run of unit vectors. An unreadable image's is NaN."""

    model: str
    images: list[Artifact]
    phrases: list[Artifact]


async def vectors(
    asked: ImageTextInput, extracted: Extracted, rows: list[int], phrases: list[str]
) -> Vectors:
    """The phrases' steps know nothing of the view, so every later job finds them done."""
    if isinstance(source := asked.model or SIGLIP, Published):
        source = await about(source.model, fetch_image_text(source))
    model = ImageTextInput(model=source, device=asked.device, precision=asked.precision)
    view = extracted.without_model()
    of_images, of_phrases = await together(
        each(embed_images.stored(model, view, part) for part in runs(rows, _IMAGES_A_STEP)),
        each(embed_phrases.stored(model, part) for part in runs(phrases, _PHRASES_A_STEP)),
    )
    return Vectors(model=_name(source), images=of_images, phrases=of_phrases)


@step(f"{DOWNLOADING} it (SigLIP has 0.8 GB), unless Hugging Face's cache has it", version=1)
def fetch_image_text(source: Published) -> Published:
    require_extra("hub", "transformers", "naming from images")
    return _downloaded(source, hugging_face.image_text_kind)


@step("embedding the vocabulary", version=1, framework=True)
def embed_phrases(model: ImageTextInput, phrases: list[str], context: StepContext) -> np.ndarray:
    return _image_text(model, context).of_phrases(phrases, context.progress)


@step("embedding images to name from", version=1, framework=True)
def embed_images(
    model: ImageTextInput, extracted: Extracted, rows: list[int], context: StepContext
) -> np.ndarray:
    _, summary, data = opened(extracted, context)
    assert data
    images = pictures_among(data.read(rows), summary.seen_as)
    return _image_text(model, context).of_images(images, rows, context.progress)


def _image_text(model: ImageTextInput, context: StepContext) -> "Encoder":
    network = NetworkInput(source=model.model, device=model.device, precision=model.precision)
    return _encoder(network, hugging_face.image_text_kind, context)


class Embedding(Record):
    """The fields of a job that ask for an encoder."""

    embed: bool = False
    """Take features from a small published encoder, which is downloaded once."""
    embedding_model: ModelSource | None = None
    """Another encoder, which implies `embed`: one of Transformers, or any image classifier."""


async def embedded(extracted: Extracted, asked: Embedding) -> Extracted:
    """The view with an encoder's features and related words, if the job asks for them."""
    if not (asked.embed or asked.embedding_model):
        return extracted
    if not extracted.can_be_shown:
        raise BadInput(
            "there are no texts or images to embed. Name the texts with `--text-column`, or give "
            "the images with `--data`"
        )
    texts, has_own = extracted.texts, "activations" in extracted.traits
    if has_own and not texts:
        return extracted
    source = asked.embedding_model or (_FOR_TEXTS if texts else _FOR_IMAGES)
    if isinstance(source, Published) and source.model.startswith(("hf:", "timm:")):
        source = await about(source.model, fetch_encoder(source, texts is not None))
    encoder, view, name = NetworkInput(source=source), extracted.without_model(), _name(source)
    if texts:
        related, of_texts = await embed_texts(encoder, texts, only_words=has_own)
        added = await add_embedding(view, name, [], related, of_texts)
    else:
        assert extracted.dataset
        shards = read(extracted.dataset, Dataset).shards
        parts = await each(extract_shard.stored(encoder, one, "the data") for one in shards)
        added = await add_embedding(view, name, parts, [], None)
    return added.model_copy(update={"networks": extracted.networks, "batches": extracted.batches})


@step(
    f"{DOWNLOADING} the encoder (90 MB for MiniLM, 10 MB for MobileNet), unless Hugging Face's "
    "cache has it"
)
def fetch_encoder(source: Published, for_texts: bool) -> Published:
    kind_of = hugging_face.text_encoder_kind if for_texts else hugging_face.library_of
    return _downloaded(source, kind_of)


@step("embedding the texts", framework=True)
def embed_texts(
    model: NetworkInput, texts: Texts, only_words: bool, context: StepContext
) -> tuple[list[tuple[str, ...]], Artifact | None]:
    """The sets of similar words, and a stored array with each text's vector."""
    from conceptviews_shared.texts.related import similar_words, words_to_embed

    encoder, words = _encoder(model, hugging_face.text_encoder_kind, context), words_to_embed(texts)
    found = encoder.of_texts(words if only_words else [*words, *texts], context.progress)
    related = list(similar_words(words, found[: len(words)]))
    return related, None if only_words else context.keep(found[len(words) :])


@step("adding the embedding")
def add_embedding(
    extracted: Extracted,
    name: str,
    of_images: list[Stored[ExtractedShard]],
    related: list[tuple[str, ...]],
    vectors: np.ndarray | None,
    context: StepContext,
) -> Extracted:
    """`of_images` are in the data's order, and `vectors` in that of the view."""
    view, summary, data = opened(extracted, context)
    view = view.replace(related_words=tuple(related) or None)
    if data and of_images:
        vectors = _in_order_of(data.places, of_images, context)
    if vectors is not None:
        view = view.replace(activations=vectors)
        summary = summary.model_copy(update={"encoder": name})
    traits = [*dict.fromkeys([*extracted.traits, "activations"])]
    kept = {"view": context.keep(view), "summary": context.keep(summary), "traits": traits}
    return extracted.model_copy(update=kept)


def _in_order_of(
    places: Sequence[int], shards: list[ExtractedShard], context: StepContext
) -> np.ndarray:
    """A row without a readable image gets the mean, which is high on no feature."""
    # The last entry is for the place NOWHERE, of rows that the data lacks.
    readable = np.ones(sum(one.activations.count + len(one.skipped) for one in shards) + 1, bool)
    readable[[*skipped_in(shards), NOWHERE]] = False
    rows = np.where(readable, np.cumsum(readable) - 1, -1)[places]
    if (rows < 0).all():
        raise BadInput("none of its images can be read, so there is nothing to embed")
    found = concatenated([one.activations for one in shards], context)[rows]
    found[rows < 0] = found[rows >= 0].mean(axis=0)
    return found


def _name(source: ModelSource) -> str:
    return source.model if isinstance(source, Published) else uploaded(source).filename


def _downloaded(source: Published, kind_of: hub.KindOf) -> Published:
    """Download a model, and return its name with its commit."""
    hub.snapshot(pinned := hub.pinned(source.model, kind_of), kind_of)
    return Published(model=pinned)


def _encoder(model: NetworkInput, kind_of: hub.KindOf, context: StepContext) -> "Encoder":
    """It is loaded for each step, which takes a second."""
    options, source = load_options(model, context), model.source
    require_extra("hub", "transformers", options.name)
    from conceptviews.extraction.models.pytorch.encoders import Encoder
    from conceptviews.extraction.models.sources import unpacked

    if not isinstance(source, Published):
        path = context.store.path(uploaded(source).artifact)
        return Encoder(unpacked(path, options), options, kind_of)
    if not source.model.startswith("hf:"):
        raise BadInput(f"{source.model}: for texts, give hf:OWNER/NAME or a folder of Transformers")
    return Encoder(hub.snapshot(source.model, kind_of), options, kind_of)
