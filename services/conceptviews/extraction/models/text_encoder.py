"""A text encoder of Transformers, such as MiniLM, whose tokens' vectors are averaged."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from conceptviews.extraction.models.hugging_face import disarmed, saved_tokenizer
from conceptviews.extraction.models.network import LoadOptions, blamed_on
from conceptviews_shared.errors import require_extra

_TEXTS_A_BATCH, _MOST_TOKENS = 32, 256


def encode_texts(
    folder: Path, texts: Sequence[str], options: LoadOptions, progress: Callable[[int, int], None]
) -> np.ndarray:
    """A unit vector for the start of each text."""
    require_extra("hub", "transformers", "embedding texts")
    import torch
    import transformers

    from conceptviews.extraction.models.pytorch.loading import pretrained
    from conceptviews.extraction.models.pytorch.running import chosen_device

    with blamed_on(options.name, "it cannot be loaded as an encoder of texts"):
        folder = disarmed(folder, options)
        tokenizer = saved_tokenizer(folder, options.name)
        model = pretrained(transformers.AutoModel, folder, options, torch.float32)
        model.to(chosen_device(options))
        longest = min(_MOST_TOKENS, tokenizer.model_max_length)
        longest = min(longest, getattr(model.config, "max_position_embeddings", longest))
        vectors = np.empty((len(texts), model.config.hidden_size), np.float32)
    # Texts of like length need little padding.
    order = np.argsort(list(map(len, texts)), kind="stable")
    for start in range(0, len(texts), _TEXTS_A_BATCH):
        rows = order[start : start + _TEXTS_A_BATCH]
        with blamed_on(options.name, "it fails on the texts"), torch.inference_mode():
            fit = {"padding": True, "truncation": True, "max_length": longest}
            fed = tokenizer([texts[row] for row in rows], return_tensors="pt", **fit)
            tokens = model(**fed.to(model.device)).last_hidden_state
            summed = (tokens * fed["attention_mask"][..., None]).sum(1)
        vectors[rows] = torch.nn.functional.normalize(summed).cpu().numpy()
        progress(start, len(texts))
    return vectors
