"""Each class's keywords: by YAKE, as published, or by chi²."""

from itertools import compress

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from conceptviews.documents.corpus import Corpus
from conceptviews_shared.errors import require_extra
from conceptviews_shared.texts.words import is_word, plain


def yake_keywords(corpus: Corpus, count: int) -> list[list[str]]:
    """The best single words of each class's joined text (Campos et al., 2020)."""
    require_extra("yake", "yake", "Choosing keywords by YAKE, and not by chi2,")
    from yake import KeywordExtractor

    of_classes = []
    for label in range(len(corpus.classes)):
        text = "\n".join(compress(corpus.texts, corpus.labels == label))
        # Spares take the place of such terms as "e-mail", which are two words to us.
        ranked = KeywordExtractor(n=1, top=2 * count + 10).extract_keywords(text)
        words = dict.fromkeys(plain(term) for term, _ in ranked if is_word(term))
        of_classes.append(list(words)[:count])
    return of_classes


def chi2_keywords(corpus: Corpus, count: int) -> list[list[str]]:
    """The words whose presence speaks most clearly for each class, best first.

    Left out are English stop words and bare numbers.
    """
    words, present = list(corpus.words.columns), corpus.words.counts.sign()
    overall = present.sum(axis=0)
    usable = np.array([not (w in ENGLISH_STOP_WORDS or w.isdecimal()) for w in words], bool)
    of_classes = []
    for label in range(len(corpus.classes)):
        in_class = corpus.labels == label
        strength = chi2(present[in_class].sum(axis=0), overall, in_class.sum(), len(in_class))
        found = np.flatnonzero(strength * usable)
        best = found[np.argsort(-strength[found], kind="stable")[:count]]
        of_classes.append([words[column] for column in best])
    return of_classes


def chi2(
    inside: NDArray, overall: NDArray, size: NDArray | float, total: float
) -> NDArray[np.float64]:
    """Pearson's statistic for "has it" against "is in the class", or 0 if they do not go together.

    Of N = `total` documents, n = `size` are in the class. If d = `overall` have the attribute, and
    a = `inside` of those are in the class, it is N (a N - d n)² / (d (N - d) n (N - n)).
    """
    having = overall.astype(float)
    excess = np.maximum(inside * float(total) - having * size, 0)
    return total * excess**2 / np.maximum(having * (total - having) * size * (total - size), 1)
