"""What counts as a word, for training, classifying and marking alike."""

import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import numpy as np
from scipy.sparse import csr_array

Place = tuple[str, int, int]
"""A keyword, and where it starts and ends in a text."""


def _signs() -> str:
    """Unicode's combining marks, as ranges. Its first two planes hold those of every script."""
    flags = "".join(unicodedata.category(chr(code))[0] for code in range(0x20000))
    return "".join(f"{chr(run.start())}-{chr(run.end() - 1)}" for run in re.finditer("M+", flags))


# Chinese and Japanese have no spaces, so each of their characters stands for itself.
_UNSPACED = "\u3041-\u3096\u30a1-\u30fa\u3400-\u9fff"
# Accents and vowel signs belong to their word, though `\w` leaves them out.
SIGN = f"[{_signs()}]"
LETTER = rf"[^\W_{_UNSPACED}]"
CHARACTER = f"[{_UNSPACED}]{SIGN}*+"
# Persian and Sinhala write zero-width joiners and non-joiners inside their words.
REST_OF_WORD = f"(?:{LETTER}++|{SIGN}++|[\u200c\u200d](?={LETTER}))"
WORD = re.compile(f"{LETTER}{REST_OF_WORD}++|{CHARACTER}")

_FORMAT_1_SIGNS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_FORMAT_1_WORD = re.compile(rf"{LETTER}(?:{LETTER}++|[{_FORMAT_1_SIGNS}]++)++|[{_UNSPACED}]")


def plain(spelling: str) -> str:
    """One form for every letter case and every way of encoding an accent."""
    return unicodedata.normalize("NFKC", spelling).lower()


_plain_word = lru_cache(2**16)(plain)


def is_word(text: str) -> bool:
    return WORD.fullmatch(text) is not None


@dataclass(frozen=True)
class KeywordCounts:
    columns: Mapping[str, int]
    """Each keyword's column. They are sorted, so that no tie depends on the documents' order."""
    counts: csr_array
    """Documents x keywords."""

    def of(self, keywords: Sequence[str]) -> csr_array:
        """Documents x keywords. A keyword that no document has gets an empty column."""
        column = np.array([self.columns.get(keyword, -1) for keyword in keywords], np.int32)
        known = np.flatnonzero(column >= 0).astype(np.int32)
        ones = np.ones(len(known), np.int32)
        shape = len(self.columns), len(keywords)
        return self.counts @ csr_array((ones, (column[known], known)), shape)


@dataclass(frozen=True)
class Tokeniser:
    """One way to find keywords in a text. Counting has no use for places, which cost time."""

    keywords_in: Callable[[str], Iterable[str]]
    places_in: Callable[[str], Iterable[Place]]

    def count(self, texts: Iterable[str]) -> KeywordCounts:
        seen: dict[str, int] = defaultdict(count().__next__)
        columns, amounts, ends = array("i"), array("i"), [0]
        for text in texts:
            found = Counter(self.keywords_in(text))
            columns.extend(map(seen.__getitem__, found))
            amounts.extend(found.values())
            ends.append(len(columns))
        column = dict(zip(sorted(seen), count()))
        in_order = np.fromiter(map(column.__getitem__, seen), np.int32)[np.asarray(columns)]
        parts = np.asarray(amounts), in_order, np.array(ends, np.int32)
        counts = csr_array(parts, shape=(len(ends) - 1, len(column)))
        counts.sort_indices()
        return KeywordCounts(column, counts)

    def places(self, text: str, keywords: Collection[str]) -> list[Place]:
        """Every place where one of the keywords stands, in the order of the text."""
        places = (place for place in self.places_in(text) if place[0] in keywords)
        return sorted(places, key=lambda place: place[1:])


def _single_words(word: re.Pattern[str]) -> Tokeniser:
    def places_in(text: str) -> Iterator[Place]:
        return ((_plain_word(found[0]), *found.span()) for found in word.finditer(text))

    return Tokeniser(lambda text: map(_plain_word, word.findall(text)), places_in)


WORDS = _single_words(WORD)
FORMAT_1_WORDS = _single_words(_FORMAT_1_WORD)
"""It knows the vowel signs of few scripts. Models saved in format 1 were trained on its words."""
