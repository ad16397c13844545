"""How much features fall when one part of an image, a feature map or a text is hidden."""

import re
from collections.abc import Callable
from itertools import pairwise, product
from typing import Any

import numpy as np

from conceptviews.extraction.forward import batch_size
from conceptviews.extraction.passes import TEXTS_A_BATCH

MOST_SPANS = 40
# Few models read further.
_MOST_WORDS = 400
# A word with the space after it. Chinese and Japanese have no spaces, so there it is a character.
_WORD = re.compile(r"(?:[\u3001-\u9fff]|[^\s\u3001-\u9fff]{1,40}) ?")

Features = Callable[[Any], np.ndarray]
"""From a batch to objects × features."""


def hide_cells(
    values: np.ndarray, places: np.ndarray, features: Features, cells: int, window: int
) -> np.ndarray:
    """Features × rows × columns, on a grid of at most `cells` a side.

    `values` are positions × channels, and `places` lays positions out in rows and columns. A window
    of cells at a time takes each channel's median, and a cell gets the mean loss of its windows.
    A saturated feature loses nothing when only a part of its cause is hidden, so that loss is
    averaged with what the window gains when all else is hidden.
    """
    ys, xs = (np.linspace(0, n, min(n, cells) + 1).round().astype(int) for n in places.shape)
    corners = list(product(range(len(ys) - window), range(len(xs) - window)))
    hidden = [places[ys[y] : ys[y + window], xs[x] : xs[x + window]].ravel() for y, x in corners]
    blank, size = np.median(values[places.ravel()], axis=0), batch_size(values.shape)
    parts, results = [hidden[0][:0], *hidden], []
    for start in range(0, len(parts), size):
        batch = np.repeat(values[None], len(run := parts[start : start + size]), axis=0)
        alone = np.full_like(batch, blank)
        for at, part in enumerate(run):
            batch[at, part], alone[at, part] = blank, values[part]
        results.append((features(batch) - features(alone)) / 2)
    whole, *without = np.concatenate(results)
    losses = np.zeros((len(whole), len(ys) - 1, len(xs) - 1))
    windows = np.zeros(losses.shape[1:])
    for (y, x), part, left in zip(corners, hidden, without, strict=True):
        losses[:, y : y + window, x : x + window] += (whole - left)[:, None, None] / len(part)
        windows[y : y + window, x : x + window] += 1
    return losses / windows


def words_of(text: str) -> list[str]:
    return _WORD.findall(" ".join(text.split()))


def words_to_run(text: str) -> int:
    """How many words the model reads for `hide_words`."""
    words = min(len(words_of(text)), _MOST_WORDS)
    return words * min(words, MOST_SPANS)


def hide_words(words: list[str], features: Features) -> np.ndarray:
    """Features × words. A long text loses a run of words at a time, which share that loss."""
    read = min(len(words), _MOST_WORDS)
    spans = list(pairwise(np.linspace(0, read, min(read, MOST_SPANS) + 1).round().astype(int)))
    texts = ["".join(words[:start] + words[end:]) for start, end in [(0, 0), *spans]]
    runs = (texts[at : at + TEXTS_A_BATCH] for at in range(0, len(texts), TEXTS_A_BATCH))
    whole, *without = np.concatenate([features(run) for run in runs])
    losses = np.zeros((len(whole), len(words)))
    for (start, end), left in zip(spans, without, strict=True):
        losses[:, start:end] = (whole - left)[:, None]
    return losses
