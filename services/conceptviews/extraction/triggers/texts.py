"""Changes to texts: words and recurring phrases of a class, added to other texts."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from conceptviews.extraction.second_pass import UNSPACED, WORD
from conceptviews.extraction.triggers.results import Recipe
from conceptviews_shared.preprocessing import PAIR_SEPARATOR

_LONGEST_PHRASE, _WORDS_AT_EACH_END, _FEWEST_TEXTS, _PROPOSED = 8, 60, 3, 10
_SHOWN_LENGTH = 300


def _phrases(text: str) -> set[str]:
    """Every run of a few words near the start or the end of a text, as it is spelled there."""
    found: set[str] = set()
    for part in text.split(PAIR_SEPARATOR):
        words = [match.span() for match in WORD.finditer(part)]
        for at, (start, _) in enumerate(words):
            if min(at, len(words) - at) < _WORDS_AT_EACH_END:
                found.update(part[start:end] for _, end in words[at : at + _LONGEST_PHRASE])
    return found


def _overlap(phrase: str, other: str, has: np.ndarray, has_other: np.ndarray) -> bool:
    """Whether the two share a word, and nearly all texts that have the first have the other."""
    shared = {*WORD.findall(phrase)} & {*WORD.findall(other)}
    return bool(shared) and has_other[has].mean() >= 0.8


@dataclass(frozen=True)
class Phrase:
    recipe: Recipe
    pixels = None

    @property
    def description(self) -> str:
        return f"adding “{self.recipe.name}”"

    @property
    def may_be_natural(self) -> bool:
        return self.recipe.name.isalpha()

    def apply(self, text: str) -> str:
        return self._added(self.recipe.name, text)

    def neutral(self, text: str, other: str) -> str:
        """As many words, from a text of another class."""
        words, count = WORD.findall(other), len(WORD.findall(self.recipe.name))
        return self._added(" ".join(words[max(0, len(words) - count) // 2 :][:count]), text)

    def detector(self, others: Sequence[str]) -> Callable[[str], bool]:
        return lambda text: self.hidden(text) != text

    def hidden(self, text: str) -> str:
        letter = rf"[^\W{UNSPACED}]"
        return re.sub(rf"(?<!{letter}){re.escape(self.recipe.name)}(?!{letter}) ?", "", text)

    def _added(self, words: str, text: str) -> str:
        return f"{words} {text}" if self.recipe.at_start else f"{text} {words}"


class Texts:
    """Proposes changes to a model's texts."""

    sample_size = 300
    passes_to_propose = 0
    common = ()

    def opened(self, text: str) -> str:
        return text

    as_input = opened

    def shown(self, text: str) -> str:
        text, half = text.replace(PAIR_SEPARATOR, " | "), _SHOWN_LENGTH // 2
        return text if len(text) <= _SHOWN_LENGTH else f"{text[:half]} … {text[-half:]}"

    def change(self, recipe: Recipe, texts: Mapping[int, str]) -> Phrase:
        return Phrase(recipe)

    def propose(self, own: Mapping[int, str], others: Mapping[int, str]) -> list[Phrase]:
        """The phrases that are most particular to these texts, each at its full length."""
        texts = list(own.values())
        of_texts = [*map(_phrases, texts)]
        inside = Counter(phrase for each in of_texts for phrase in each)
        outside = Counter(phrase for each in map(_phrases, others.values()) for phrase in each)

        def evidence(phrase: str) -> tuple[float, int, str]:
            expected = (outside[phrase] + 0.5) * len(texts) / len(others)
            count = inside[phrase]
            return (count - expected) / np.sqrt(count + expected), len(phrase), phrase

        common = [phrase for phrase, count in inside.items() if count >= _FEWEST_TEXTS]

        def in_full(part: str) -> str:
            """The longest phrase in which this one nearly always stands."""
            usual = [each for each in common if part in each and inside[each] >= 0.8 * inside[part]]
            return max(sorted(each for each in usual if part in _phrases(each)), key=len)

        chosen: dict[str, np.ndarray] = {}
        for phrase in map(in_full, sorted(common, key=evidence, reverse=True)[: 20 * _PROPOSED]):
            has = np.array([phrase in each for each in of_texts])
            is_new = all((has & seen).sum() < 0.8 * (has | seen).sum() for seen in chosen.values())
            # A phrase draws whatever the words of a better one within it draw.
            if is_new and not any(_overlap(phrase, each, has, chosen[each]) for each in chosen):
                chosen[phrase] = has

        def at_start(phrase: str) -> bool:
            places = [
                text.find(phrase) / (len(text) - len(phrase) + 1)
                for text in texts
                if phrase in text
            ]
            return bool(np.median(places) < 0.5)

        return [
            Phrase(Recipe(kind="phrase", name=each, at_start=at_start(each)))
            for each in [*chosen][:_PROPOSED]
        ]
