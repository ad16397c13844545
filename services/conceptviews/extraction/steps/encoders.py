"""`--embed`: features from a small published encoder, for a view that has none of its own."""

from collections.abc import Sequence

import numpy as np

from conceptviews.extraction.steps.networks import ExtractedShard, extract_shard, load_options
from conceptviews.extraction.steps.shards import read_array
from conceptviews.extraction.steps.views import opened
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.sources import ModelSource, uploaded
from conceptviews_shared.messages.status import DOWNLOADING
from conceptviews_shared.messages.views import Dataset, Extracted, NetworkInput
from conceptviews_shared.published import Published
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.artifacts import Stored, Texts
from conceptviews_shared.runtime.plan import about, each, read
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.views.view import neuron_names

# Undated, so that they are looked up once and not for every job.
_FOR_TEXTS = Published(model="hf:sentence-transformers/all-MiniLM-L6-v2", as_of=None)
_FOR_IMAGES = Published(model="hf:timm/mobilenetv3_small_100.lamb_in1k", as_of=None)


class Embedding(Record):
    """The fields of a job that ask for an encoder."""

    embed: bool = False
    """Take features from a small published encoder, which is downloaded once."""
    embedding_model: ModelSource | None = None
    """Another encoder, which implies `embed`: one of Transformers, or any image classifier."""


class EmbeddedTexts(Record):
    related: list[tuple[str, ...]]
    vectors: Artifact | None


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
    name = source.model if isinstance(source, Published) else uploaded(source).filename
    if isinstance(source, Published) and name.startswith(("hf:", "timm:")):
        source = await about(name, fetch_encoder(source, texts is not None))
    encoder = NetworkInput(source=source)
    name = source.model if isinstance(source, Published) else name
    if texts:
        found = await embed_texts(encoder, texts, only_words=has_own)
        added = await add_embedding(
            extracted.without_model(), name, [], found.related, found.vectors
        )
    else:
        assert extracted.dataset
        shards = read(extracted.dataset, Dataset).shards
        parts = await each(extract_shard.stored(encoder, one, "the data") for one in shards)
        added = await add_embedding(extracted.without_model(), name, parts, [], None)
    return added.model_copy(update={"networks": extracted.networks, "batches": extracted.batches})


@step(
    f"{DOWNLOADING} the encoder (90 MB for MiniLM, 10 MB for MobileNet), unless Hugging Face's "
    "cache has it"
)
def fetch_encoder(source: Published, for_texts: bool) -> Published:
    """The model's name with its commit."""
    from conceptviews.extraction.models import hub, hugging_face

    kind_of = hugging_face.text_encoder_kind if for_texts else hugging_face.library_of
    hub.snapshot(pinned := hub.pinned(source.model, kind_of), kind_of)
    return Published(model=pinned)


@step("embedding the texts", framework=True)
def embed_texts(
    encoder: NetworkInput, texts: Texts, only_words: bool, context: StepContext
) -> EmbeddedTexts:
    from conceptviews.extraction.models import hub, hugging_face, image_text, text_encoder
    from conceptviews_shared.texts.related import similar_words, words_to_embed

    options, source = load_options(encoder, context), encoder.source
    if not isinstance(source, Published):
        path = context.store.path(uploaded(source).artifact)
        folder = image_text.transformers_folder(path, options)
    elif source.model.startswith("hf:"):
        folder = hub.snapshot(source.model, hugging_face.text_encoder_kind)
    else:
        raise BadInput(f"{source.model}: for texts, give hf:OWNER/NAME or a folder of Transformers")
    words = words_to_embed(texts)
    fed = words if only_words else [*words, *texts]
    vectors = text_encoder.encode_texts(folder, fed, options, context.progress)
    return EmbeddedTexts(
        related=list(similar_words(words, vectors[: len(words)])),
        vectors=None if only_words else context.keep(vectors[len(words) :]),
    )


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
        view = view.replace(activations=vectors, features=neuron_names(vectors.shape[1]))
        summary = summary.model_copy(update={"encoder": name})
    traits = [*dict.fromkeys([*extracted.traits, "activations"])]
    kept = {"view": context.keep(view), "summary": context.keep(summary), "traits": traits}
    return extracted.model_copy(update=kept)


def _in_order_of(
    places: Sequence[int], shards: list[ExtractedShard], context: StepContext
) -> np.ndarray:
    """A row without a readable image gets the mean, which is high on no feature."""
    readable = [
        at not in one.skipped
        for one in shards
        for at in range(one.activations.count + len(one.skipped))
    ]
    # The last entry is for the place -1, of rows that the data lacks.
    rows = np.where([*readable, False], np.cumsum([*readable, False]) - 1, -1)[places]
    if (rows < 0).all():
        raise BadInput("none of its images can be read, so there is nothing to embed")
    filled = [read_array(one.activations, context) for one in shards if one.activations.count]
    vectors = np.concatenate(filled)[rows]
    vectors[rows < 0] = vectors[rows >= 0].mean(axis=0)
    return vectors
