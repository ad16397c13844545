"""What counts as a word, for training, classifying and marking alike."""

import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.sparse import csr_array

from conceptviews_shared.messages.document_results import Mark

# Chinese and Japanese have no spaces, so each of their characters stands for itself.
_UNSPACED = "\u3041-\u3096\u30a1-\u30fa\u3400-\u9fff"
# Accents and vowel signs belong to their word, though `\w` leaves them out.
_SIGNS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"[^\W_{_UNSPACED}]"
_WORD = re.compile(rf"{_LETTER}(?:{_LETTER}++|[{_SIGNS}]++)++|[{_UNSPACED}]")


def plain(spelling: str) -> str:
    """One form for every letter case and every way of encoding an accent."""
    return unicodedata.normalize("NFKC", spelling).lower()


def is_word(text: str) -> bool:
    return _WORD.fullmatch(text) is not None


@dataclass(frozen=True)
class WordCounts:
    columns: Mapping[str, int]
    """Each word's column. They are sorted, so that no tie depends on the documents' order."""
    counts: csr_array
    """Documents x words."""

    def of(self, keywords: Sequence[str]) -> csr_array:
        """Documents x keywords. A keyword that no document has gets an empty column."""
        columns = [self.columns.get(keyword, -1) for keyword in keywords]
        return self.counts @ _selection(columns, len(self.columns)).T


def count_words(texts: Iterable[str]) -> WordCounts:
    # Each distinct spelling is normalised once, and not each of its occurrences.
    spellings: dict[str, int] = defaultdict(count().__next__)
    columns, amounts, ends = array("i"), array("i"), [0]
    for text in texts:
        found = Counter(_WORD.findall(text))
        columns.extend(map(spellings.__getitem__, found))
        amounts.extend(found.values())
        ends.append(len(columns))
    forms = [plain(spelling) for spelling in spellings]
    column = {word: index for index, word in enumerate(sorted(set(forms)))}
    spelled = csr_array(
        (np.asarray(amounts), np.asarray(columns), np.array(ends, np.int32)),
        shape=(len(ends) - 1, len(forms)),
    )
    counts = spelled @ _selection([column[form] for form in forms], len(column))
    counts.sort_indices()
    return WordCounts(column, counts)


def _selection(columns: Sequence[int], width: int) -> csr_array:
    """The matrix with a 1 in column `columns[i]` of row i, and an empty row for -1."""
    column = np.array(columns, np.int32)
    rows = np.flatnonzero(column >= 0).astype(np.int32)
    return csr_array((np.ones(len(rows), np.int32), (rows, column[rows])), (len(column), width))


def mark(text: str, keywords: Collection[str]) -> list[Mark]:
    """Every place where one of the keywords stands."""
    return [
        Mark(keyword=word, start=found.start(), end=found.end())
        for found in _WORD.finditer(text)
        if (word := plain(found[0])) in keywords
    ]
