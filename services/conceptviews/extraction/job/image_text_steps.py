"""Running an image-text model on workers. It is loaded for each step, which takes a second."""

import io

import numpy as np

from conceptviews.extraction.job.image_text_messages import (
    EmbedImages,
    EmbedPhrases,
    FetchImageText,
    LookForPictures,
    Pictorial,
)
from conceptviews.extraction.job.shards import positions, read_array, read_objects
from conceptviews.extraction.models.image_text import ImageTextModel, fetch, image_text_folder
from conceptviews.extraction.models.network import LoadOptions
from conceptviews.extraction.results import ExtractionSummary
from conceptviews.extraction.thumbnails import as_picture, pictures_among
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.image_text import ImageTextInput
from conceptviews_shared.messages.sources import uploaded
from conceptviews_shared.messages.views import DataIndex, Dataset
from conceptviews_shared.published import Published
from conceptviews_shared.runtime.steps import StepContext


def look_for_pictures(step: LookForPictures, context: StepContext) -> Pictorial:
    shard = context.store.get_message(step.dataset, Dataset).shards[0]
    if shard.kind == "array":
        return Pictorial(has_pictures=as_picture(read_array(shard, context)[0]) is not None)
    return Pictorial(has_pictures=shard.kind != "texts")


def fetch_image_text(step: FetchImageText, context: StepContext) -> Published:
    return Published(model=fetch(step.source.model)[0])


def embed_phrases(step: EmbedPhrases, context: StepContext) -> Artifact:
    model, total = _load(step.model, context), len(step.phrases)
    return _put(model.of_phrases(step.phrases, lambda n: context.progress(n, total)), context)


def embed_images(step: EmbedImages, context: StepContext) -> Artifact:
    store, model = context.store, _load(step.model, context)
    dataset = store.get_message(step.dataset, Dataset)
    index = store.get_message(dataset.index, DataIndex)
    places = positions(context.view(step.view), index, step.rows)
    how = store.get_message(step.summary, ExtractionSummary).seen_as
    images = pictures_among(read_objects(dataset, places, context), how)
    return _put(
        model.of_images(images, places, lambda n: context.progress(n, len(places))), context
    )


def _load(model: ImageTextInput, context: StepContext) -> ImageTextModel:
    source = model.source
    name = source.model if isinstance(source, Published) else uploaded(source).name
    running = model.model_dump(include={"device", "precision"})
    request = LoadOptions(name, context.scratch, context.settings, **running)
    if isinstance(source, Published):
        return ImageTextModel(fetch(name)[1], request)
    path = context.store.path(uploaded(source).artifact)
    return ImageTextModel(image_text_folder(path, request), request)


def _put(vectors: np.ndarray, context: StepContext) -> Artifact:
    np.save(file := io.BytesIO(), vectors)
    return context.store.put_bytes(file.getvalue())


IMAGE_TEXT_STEPS = look_for_pictures, fetch_image_text, embed_phrases, embed_images
