"""SigLIP and CLIP, which give images and phrases vectors that lie close where they fit."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from conceptviews.extraction.models import hub
from conceptviews.extraction.models.hugging_face import (
    CONFIG,
    disarmed,
    image_text_kind,
    saved_processor,
    saved_tokenizer,
)
from conceptviews.extraction.models.network import LoadOptions, blamed_on
from conceptviews.extraction.models.sources import unpacked
from conceptviews_shared.errors import BadInput, require_extra
from conceptviews_shared.files.archives import is_archive

_IMAGES_A_BATCH, _PHRASES_A_BATCH = 8, 32
Progress = Callable[[float], None]


def fetch(name: str) -> tuple[str, Path]:
    """A model of the hub: its name with the commit, and its folder."""
    require_extra("hub", "transformers", "naming from images")
    pinned = hub.pinned(name, image_text_kind)
    return pinned, hub.snapshot(pinned, image_text_kind)


def transformers_folder(path: Path, options: LoadOptions) -> Path:
    """A user's folder, or an archive of one."""
    folder = unpacked(path, options) if path.is_file() and is_archive(path) else path
    if not (folder / CONFIG).is_file():
        raise BadInput(f"{options.name}: this is no folder of Transformers, with a {CONFIG}")
    return folder


class ImageTextModel:
    def __init__(self, folder: Path, options: LoadOptions) -> None:
        require_extra("hub", "transformers", "naming from images")
        import torch
        import transformers

        from conceptviews.extraction.models.pytorch.loading import pretrained
        from conceptviews.extraction.models.pytorch.running import chosen_device

        self._name, device = options.name, chosen_device(options)
        # Never chosen by the processor: workers of different kinds share one cache.
        dtype = getattr(torch, options.precision or "float32")
        with blamed_on(options.name, "the model cannot be loaded"):
            image_text_kind(json.loads((folder / CONFIG).read_bytes()), options.name)
            folder = disarmed(folder, options)
            self._tokenizer = saved_tokenizer(folder, options.name)
            self._processor = saved_processor(folder, options.name)
            self._model = pretrained(transformers.AutoModel, folder, options, dtype).to(device)

    def of_phrases(self, phrases: Sequence[str], progress: Progress) -> np.ndarray:
        """Phrases × dimensions, of unit length."""
        # SigLIP was trained on lower case that is padded to full length, and reads the last token.
        length = self._model.config.text_config.max_position_embeddings
        fit = {"padding": "max_length", "max_length": length, "truncation": True}
        batches = (
            self._tokenizer([each.lower() for each in batch], return_tensors="pt", **fit)
            for batch in _batches(phrases, _PHRASES_A_BATCH)
        )
        return self._vectors(self._model.get_text_features, batches, progress)

    def of_images(
        self, images: Iterable[tuple[int, Image.Image]], places: Sequence[int], progress: Progress
    ) -> np.ndarray:
        """A unit vector for each of the `places`, or NaN if `images` has none at that place."""
        found: list[int] = []

        def batches() -> Iterator[Any]:
            for batch in _batches(images, _IMAGES_A_BATCH):
                found.extend(place for place, _ in batch)
                yield self._processor([i.convert("RGB") for _, i in batch], return_tensors="pt")

        vectors = self._vectors(self._model.get_image_features, batches(), progress)
        by_place = dict(zip(found, vectors, strict=True))
        missing = np.full(vectors.shape[1], np.nan, np.float32)
        return np.stack([by_place.get(place, missing) for place in places])

    def _vectors(self, tower: Any, batches: Iterable[Any], progress: Progress) -> np.ndarray:
        import torch

        config, rows = self._model.config, []
        for batch in batches:
            with blamed_on(self._name, "it fails on its input"), torch.inference_mode():
                pooled = tower(**batch.to(self._model.device)).pooler_output
            rows += torch.nn.functional.normalize(pooled.float()).tolist()
            progress(len(rows))
        width = getattr(config, "projection_dim", config.vision_config.hidden_size)
        return np.array(rows or np.zeros((0, width)), np.float32)


def _batches(things: Iterable[Any], size: int) -> Iterator[list[Any]]:
    rest = iter(things)
    return iter(lambda: list(islice(rest, size)), [])
