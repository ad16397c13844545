"""Choosing names on one half of the objects, and scoring them on the other.

Among a thousand phrases, some fit any group by chance. So the half that chooses them never scores
them, and a name has to beat what it scores when that other half is shuffled.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from conceptviews.auditing.naming.results import CHOSEN, LEAST_SCORE, LEVEL, Phrases, Suggestion
from conceptviews.auditing.slices.whitening import class_means, unit_rows
from conceptviews_shared.stats.arrays import Floats, Indices
from conceptviews_shared.texts.words import CHARACTER, LETTER, REST_OF_WORD

SHUFFLES = 999
_MOST_WORDS, _FEWEST_TEXTS = 4000, 4
_WORD = f"{LETTER}{REST_OF_WORD}*+|{CHARACTER}"


@dataclass(frozen=True, eq=False)
class Evidence:
    """How well each phrase fits each of some objects."""

    rows: Indices
    phrases: Sequence[str]
    fits: Floats
    """Rows × phrases."""

    @classmethod
    def of_images(
        cls, rows: Sequence[int], images: Floats, phrases: Phrases, texts: Floats
    ) -> Self:
        """From the unit vectors of the rows' images (NaN if unreadable), and of `phrases.all`."""
        read = np.isfinite(images).all(axis=1)
        cosines = cls(np.array(rows, np.int64)[read], phrases.all, images[read] @ texts.T)
        # Some images are a little like every phrase.
        usual = cosines.about(phrases.neutral).fits.mean(axis=1, keepdims=True)
        return cls(cosines.rows, cosines.phrases, cosines.fits - usual)

    @classmethod
    def of_texts(cls, rows: Sequence[int], texts: Sequence[str], phrases: Phrases | None) -> Self:
        """Which of the rows' texts have each of the phrases, or else each common word and pair."""
        from sklearn.feature_extraction.text import CountVectorizer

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
            return cls(np.array(rows, np.int64), [], np.zeros((len(rows), 0), np.float32))
        has = counter.fit_transform(read)
        common = np.flatnonzero(has.sum(axis=0) >= _FEWEST_TEXTS) if has.nnz else np.arange(0)
        fits = has[:, common].astype(np.float32).toarray()
        # In units of their own spread, or the commonest words would always shift most.
        fits /= fits.std(axis=0).clip(min=1e-6)
        names = [spelled.get(each, each) for each in counter.get_feature_names_out()[common]]
        return cls(np.array(rows, np.int64), names, fits)

    def take(self, places: np.ndarray) -> "Evidence":
        return Evidence(self.rows[places], self.phrases, self.fits[places])

    def about(self, phrases: Sequence[str]) -> "Evidence":
        column = {phrase: at for at, phrase in enumerate(self.phrases)}
        return Evidence(self.rows, phrases, self.fits[:, [column[each] for each in phrases]])


def suggest(
    targets: np.ndarray,
    evidence: Evidence,
    strata: Indices,
    random: np.random.Generator,
) -> Iterator[list[Suggestion]]:
    """For each column of `targets` (rows × targets), the phrases that rise and fall with it.

    Rows are compared only within their stratum. The halves take the rows in turn, so rows that are
    sorted by group give each half its share of every group.
    """
    (choosing, chosen_by), (scoring, scored_by) = (
        [_centred(each[half], strata[half]) for each in (targets, evidence.fits)]
        for half in (slice(0, None, 2), slice(1, None, 2))
    )
    scoring, scored_by = unit_rows(scoring.T), unit_rows(scored_by.T)
    shuffles = _shuffles(strata[1::2], random)
    for shifts, target in zip(choosing.T @ chosen_by, scoring, strict=True):
        best = np.argsort(-shifts, kind="stable")[:CHOSEN]
        best = best[(shifts[best] > 0) & (scored_by[best] @ target >= LEAST_SCORE)]
        scores = scored_by[best] @ target
        by_chance = target[shuffles[: SHUFFLES * len(best)]] @ scored_by[best].T
        # A shuffle that only swaps equal values ties with the score, up to rounding.
        p_values = (1 + (by_chance >= scores - 1e-5).sum(axis=0)) / (1 + SHUFFLES)
        names = [
            Suggestion(name=evidence.phrases[at], score=round(float(score), 3), p_value=p_value)
            for at, score, p_value in zip(best, scores, p_values, strict=True)
            if p_value <= LEVEL
        ]
        names.sort(key=lambda each: -each.score)
        yield [each for each in names if not any(_pads(each, other) for other in names)]


def _pads(longer: Suggestion, shorter: Suggestion) -> bool:
    """As "a dull film" does "dull", unless it scores higher."""
    return f" {shorter.name} " in f" {longer.name} " and longer.score < shorter.score


def _centred(values: np.ndarray, strata: Indices) -> Floats:
    kinds, labels = np.unique(strata, return_inverse=True)
    values = values.astype(np.float32)
    return values - class_means(values, labels, len(kinds))[labels]


def _shuffles(strata: Indices, random: np.random.Generator) -> Indices:
    """Shuffles × rows: each row's stand-in from its own stratum."""
    shuffled = np.argsort(strata + random.random((SHUFFLES, len(strata))), axis=1)
    return shuffled[:, np.argsort(np.argsort(strata, kind="stable"))]
