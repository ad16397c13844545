"""Running an image-text model in the caller's process."""

from pathlib import Path
from typing import Any

import numpy as np
from joblib import Memory

from conceptviews.client.in_memory import existing
from conceptviews.client.progress import announce, counting
from conceptviews.extraction.data.joining import NOWHERE
from conceptviews.extraction.job.image_text_messages import FetchImageText
from conceptviews.extraction.models.image_text import ImageTextModel, fetch, image_text_folder
from conceptviews.extraction.models.network import LoadOptions
from conceptviews.extraction.passes import objects_at
from conceptviews.extraction.thumbnails import as_picture, pictures_among
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.image_text import ImageTextInput
from conceptviews_shared.published import Published
from conceptviews_shared.settings import Settings


def embed(
    asked: ImageTextInput,
    images: Any,
    places: list[int],
    phrases: list[str],
    scratch: Path,
    progress: bool,
) -> tuple[str, np.ndarray, np.ndarray]:
    """The model's name and both kinds of vectors. `images` is what `open_objects` gives."""
    if isinstance(images, np.ndarray) and as_picture(images[0]) is None:
        raise BadInput(f"data: its rows have the shape {images.shape[1:]}, and are no pictures")
    source: Any = asked.source
    if isinstance(source, Published):
        announce(f"{source.model}: {FetchImageText.title}", progress)
        name, path = fetch(source.model)
    else:
        name, path = source.path, existing(source.path)
    request = LoadOptions(name, scratch, Settings(), device=asked.device, precision=asked.precision)
    model = ImageTextModel(image_text_folder(path, request), request)

    files = [(each.resolve(), each.stat().st_mtime_ns) for each in sorted([path, *path.glob("*")])]
    memory = Memory(request.settings.home / "phrases", verbose=0)
    cached = memory.cache(_of_phrases, ignore=["model", "progress"])
    of_phrases = cached(model, phrases, progress, key=(files, asked.precision))
    with counting("embedding images to name from", progress) as count:
        pictures = pictures_among(objects_at(images, sorted(set(places) - {NOWHERE})), None)
        return name, model.of_images(pictures, places, lambda n: count(n, len(places))), of_phrases


def _of_phrases(model: ImageTextModel, phrases: list[str], progress: bool, key: Any) -> np.ndarray:
    with counting("embedding the vocabulary", progress) as count:
        return model.of_phrases(phrases, lambda done: count(done, len(phrases)))
