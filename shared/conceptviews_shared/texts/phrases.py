"""Words, negated words, and phrases of two words."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise

from conceptviews_shared.texts.words import (
    CHARACTER,
    LETTER,
    REST_OF_WORD,
    SIGN,
    Place,
    Tokeniser,
    plain,
)

NEGATED = " (negated)"
NEGATED_WORDS = 3
"""How many words a negation reaches, unless punctuation or "but" ends it."""

_VERBS = "ai are ca could did do does had has have is must need should was were wo would"
NEGATIONS = frozenset(
    {"not", "no", "never", "without", "cannot", "nor", "neither", "none", "nothing"}
    | {"hardly", "barely", "n't"}
    | {verb + ending for verb in _VERBS.split() for ending in ("n't", "nt")}
)
_PUNCTUATION = ".,;:!?\u060c\u061f\u0964\u2026\u3001\u3002\uff01\uff0c\uff1f"
_TOKEN = re.compile(rf"{LETTER}{REST_OF_WORD}*+(?:['\u2019][tT]\b)?|{CHARACTER}|[{_PUNCTUATION}]")

# Thai, Lao, Burmese and Khmer put spaces between clauses only. A run that is longer than most of
# their words will hardly come again as a whole, so each three letters in it are a keyword too.
_SCRIPTS = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]"
_WITH_SIGNS = f"(?:(?={_SCRIPTS}){LETTER}{SIGN}*+)"
_ANY_OF_SCRIPTS = re.compile(_SCRIPTS)
_CLAUSE = re.compile(f"{_WITH_SIGNS}{{11,}}+")
_PIECE = re.compile(f"(?=({_WITH_SIGNS}{{3}}))")


def is_phrase(keyword: str) -> bool:
    return " " in keyword and not keyword.endswith(NEGATED)


@lru_cache(2**16)
def _word(token: str) -> str:
    """Empty for punctuation."""
    return "" if token in _PUNCTUATION else plain(token).replace("\u2019", "'")


def _negated(words: list[str]) -> list[str]:
    """The words, with "good (negated)" in the place of a "good" that follows a negation."""
    if NEGATIONS.isdisjoint(words):
        return words
    read, reach = list(words), 0
    for at, word in enumerate(words):
        if word in NEGATIONS:
            reach = NEGATED_WORDS
        elif word in ("", "but"):
            reach = 0
        elif reach:
            read[at], reach = word + NEGATED, reach - 1
    return read


def _phrases(words: list[str]) -> list[str]:
    """One for each word but the last, which is empty where punctuation comes between."""
    return [first and second and f"{first} {second}" for first, second in pairwise(words)]


def _pieces(text: str) -> Iterator[Place]:
    for clause in _CLAUSE.finditer(text) if _ANY_OF_SCRIPTS.search(text) else ():
        for piece in _PIECE.finditer(text, *clause.span()):
            yield f"…{piece[1]}…", *piece.span(1)


def _words(text: str) -> list[str]:
    return list(map(_word, _TOKEN.findall(text)))


def _keywords_in(text: str) -> Iterator[str]:
    return _keywords_of(_words(text), text)


def _keywords_of(words: list[str], text: str) -> Iterator[str]:
    pieces = (piece for piece, _, _ in _pieces(text))
    return filter(None, chain(_negated(words), _phrases(words), pieces))


def all_keywords_in(text: str) -> set[str]:
    """With "good" beside "good (negated)", as a reader who searches the text would find it."""
    words = _words(text)
    return {*_keywords_of(words, text), *words} - {""}


def _places_in(text: str) -> Iterator[Place]:
    tokens = list(_TOKEN.finditer(text))
    words = [_word(token[0]) for token in tokens]
    for further, keywords in enumerate([_negated(words), _phrases(words)]):
        for at, keyword in enumerate(keywords):
            if keyword:
                yield keyword, tokens[at].start(), tokens[at + further].end()
    yield from _pieces(text)


PHRASES = Tokeniser(_keywords_in, _places_in)
