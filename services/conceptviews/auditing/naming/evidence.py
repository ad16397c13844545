"""How well phrases fit images, by an image-text model's vectors, and texts, by their words."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from conceptviews.auditing.naming.results import Phrases
from conceptviews.auditing.naming.scoring import Evidence
from conceptviews_shared.stats.arrays import Floats

_MOST_WORDS, _FEWEST_TEXTS = 4000, 4
_WORD = r"\w+"


def of_images(rows: Sequence[int], images: Floats, phrases: Phrases, texts: Floats) -> Evidence:
    """From the unit vectors of the rows' images (NaN if unreadable), and of `phrases.all`."""
    read = np.isfinite(images).all(axis=1)
    cosines = Evidence(np.array(rows, np.int64)[read], phrases.all, images[read] @ texts.T)
    # Some images are a little like every phrase.
    usual = cosines.about(phrases.neutral).fits.mean(axis=1, keepdims=True)
    return Evidence(cosines.rows, cosines.phrases, cosines.fits - usual)


def of_texts(rows: Sequence[int], texts: Sequence[str], phrases: Phrases | None) -> Evidence:
    """Which of the rows' texts have each of the phrases, or else each common word and pair."""
    rows = [row for row in rows if texts[row].strip()]
    read = [texts[row] for row in rows]
    words = CountVectorizer(token_pattern=_WORD).build_analyzer()
    spelled = {" ".join(words(each)): each for each in phrases.names} if phrases else {}
    counter = CountVectorizer(
        token_pattern=_WORD,
        ngram_range=(1, max((len(each.split()) for each in spelled), default=2) or 1),
        vocabulary=list(spelled) or None,
        max_features=_MOST_WORDS,
        binary=True,
    )
    if not any(map(words, read)):
        return Evidence(np.array(rows, np.int64), [], np.zeros((len(rows), 0), np.float32))
    has = counter.fit_transform(read)
    common = np.flatnonzero(has.sum(axis=0) >= _FEWEST_TEXTS) if has.nnz else np.arange(0)
    fits = has[:, common].astype(np.float32).toarray()
    # In units of their own spread, or the commonest words would always shift most.
    fits /= fits.std(axis=0).clip(min=1e-6)
    names = [spelled.get(each, each) for each in counter.get_feature_names_out()[common]]
    return Evidence(np.array(rows, np.int64), names, fits)
