"""Encoders of Transformers, which turn texts and images into vectors of unit length.

SigLIP and CLIP give an image and a phrase vectors that lie close where they fit. An encoder of
texts alone, such as MiniLM, gives the mean of its tokens' vectors.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from conceptviews.extraction.models.hub import KindOf
from conceptviews.extraction.models.hugging_face import (
    CONFIG,
    disarmed,
    saved_processor,
    saved_tokenizer,
)
from conceptviews.extraction.models.network import LoadOptions, blamed_on, runs
from conceptviews.extraction.models.pytorch.loading import pretrained
from conceptviews.extraction.models.pytorch.running import chosen_device
from conceptviews_shared.errors import BadInput

_IMAGES_A_BATCH, _TEXTS_A_BATCH, _MOST_TOKENS = 8, 32, 256
Progress = Callable[[int, int], None]


class Encoder:
    def __init__(self, folder: Path, options: LoadOptions, kind_of: KindOf) -> None:
        """`kind_of` refuses a model of the wrong kind, and says whether it also reads images."""
        if not (folder / CONFIG).is_file():
            raise BadInput(f"{options.name}: this is no folder of Transformers, with a {CONFIG}")
        self._name, device = options.name, chosen_device(options)
        # Never chosen by the processor: workers of different kinds share one cache.
        dtype = getattr(torch, options.precision or "float32")
        with blamed_on(options.name, "the model cannot be loaded"):
            kind = kind_of(json.loads((folder / CONFIG).read_bytes()), options.name)
            folder = disarmed(folder, options)
            self._tokenizer = saved_tokenizer(folder, options.name)
            self._processor: Any = kind == "both" and saved_processor(folder, options.name)
            self._model: Any = pretrained(transformers.AutoModel, folder, options, dtype).to(device)

    def of_texts(self, texts: Sequence[str], progress: Progress) -> np.ndarray:
        """A vector for the start of each text."""
        positions = getattr(self._model.config, "max_position_embeddings", _MOST_TOKENS)
        longest = min(_MOST_TOKENS, positions, self._tokenizer.model_max_length)

        def encode(batch: list[str]) -> torch.Tensor:
            fed = self._tokens(batch, "longest", longest)
            return (self._model(**fed).last_hidden_state * fed["attention_mask"][..., None]).sum(1)

        # Texts of like length need little padding.
        order = np.argsort(list(map(len, texts)), kind="stable")
        batches = runs([texts[row] for row in order], _TEXTS_A_BATCH)
        return self._vectors(encode, batches, len(texts), progress)[np.argsort(order)]

    def of_phrases(self, phrases: Sequence[str], progress: Progress) -> np.ndarray:
        """A vector for each phrase, to compare with those of images."""
        length = self._model.config.text_config.max_position_embeddings

        def encode(batch: list[str]) -> torch.Tensor:
            # SigLIP was trained on lower case padded to full length, and reads the last token.
            fed = self._tokens([each.lower() for each in batch], "max_length", length)
            return self._model.get_text_features(**fed).pooler_output

        return self._vectors(encode, runs(phrases, _TEXTS_A_BATCH), len(phrases), progress)

    def of_images(
        self, images: Iterator[tuple[int, Image.Image]], places: Sequence[int], progress: Progress
    ) -> np.ndarray:
        """A vector for each of the `places`, or NaN if `images` has none at that place."""
        found: list[int] = []

        def encode(batch: list[tuple[int, Image.Image]]) -> torch.Tensor:
            found.extend(place for place, _ in batch)
            fed = self._processor([image.convert("RGB") for _, image in batch], return_tensors="pt")
            return self._model.get_image_features(**fed.to(self._model.device)).pooler_output

        batches = iter(lambda: list(islice(images, _IMAGES_A_BATCH)), [])
        vectors = self._vectors(encode, batches, len(places), progress)
        by_place = dict(zip(found, vectors, strict=True))
        missing = np.full(vectors.shape[1], np.nan, np.float32)
        return np.stack([by_place.get(place, missing) for place in places])

    def _tokens(self, texts: list[str], padding: str, length: int) -> Any:
        fit = {"padding": padding, "truncation": True, "max_length": length}
        return self._tokenizer(texts, return_tensors="pt", **fit).to(self._model.device)

    def _vectors(
        self, encode: Callable[[Any], Any], batches: Iterable[Any], total: int, progress: Progress
    ) -> np.ndarray:
        config, rows = self._model.config, []
        for batch in batches:
            with blamed_on(self._name, "it fails on its input"), torch.inference_mode():
                rows += list(torch.nn.functional.normalize(encode(batch).float()).cpu().numpy())
            progress(len(rows), total)
        width = getattr(
            config, "projection_dim", getattr(config, "vision_config", config).hidden_size
        )
        return np.array(rows or np.zeros((0, width)), np.float32)
