"""What a text says and how it is written: its words, sets of related words, and its style."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from conceptviews_shared.stats.arrays import Flags
from conceptviews_shared.texts.phrases import NEGATED, NEGATIONS, all_keywords_in
from conceptviews_shared.texts.related import is_content, word_forms

_MOST_WORDS, _MOST_SETS = 1000, 500
_CONTRASTS = frozenset({"but", "however", "although", "though", "whereas", "despite"})
_PATTERNS = {
    "a quotation": r"""["“„«「].+["”“»」]|``.+''|(?<!\S)['\u2018]\w.+\S['\u2019](?!\w)""",
    "a question mark": r"[?\uff1f\u061f]",
    "an exclamation mark": r"[!\uff01]",
    "a number": r"\b\d+\b",
    "a word in capitals": r"(?<![\[<])\b[A-Z]{3,}\b",
    "a link": r"https?://|www\.",
    "a hashtag or @name": r"(?<!\S)[#@][^\W\d]",
    "an emoji": r"[\u2600-\u27bf\U0001f300-\U0001faff]",
}
# Digits or symbols inside a word, letters set apart, and letters that are drawn out.
_DISGUISED = re.compile(r"(?i)\b[a-z]+[\d*$]+[a-z]+\b|(?<![\w'])(?:[a-z] ){3}[a-z]\b|([a-v])\1\1")
# A misspelling is this many times rarer than its word. Shorter words differ by a letter anyway.
_RARER, _SHORTEST_MISSPELT = 10, 5


def text_traits(
    texts: Sequence[str], related: Iterable[Sequence[str]]
) -> Iterator[tuple[Flags, Literal["word", "trait"], str, str]]:
    """The arguments of `Condition.where` for each trait. `related` is `View.related_words`."""
    rows_with = defaultdict[str, list[int]](list)
    for row, text in enumerate(texts):
        for word in all_keywords_in(text):
            rows_with[word].append(row)
    counts = Counter({word: len(rows_with[word]) for word in sorted(rows_with)})
    content = [w for w, n in counts.most_common() if (n > 1 or " " not in w) and is_content(w)]
    single = [word for word in content if " " not in word]

    def has_any(words: Iterable[str]) -> Flags:
        holds = np.zeros(len(texts), bool)
        for word in words:
            holds[rows_with.get(word, [])] = True
        return holds

    # Of conditions that pick the same texts the first is kept, so the plainest come first.
    for word in sorted(content[:_MOST_WORDS], key=lambda word: (word.count(" "), word)):
        plain = word.removesuffix(NEGATED)
        text = f"text has “{plain}”{' after a negation' * (plain != word)}"
        yield has_any([word]), "word", word, text
    sets = {
        tuple(sorted(found, key=lambda word: (-counts[word], word)))
        for each in (*word_forms(single), *related)
        if len(found := [word for word in each if counts[word]]) > 1
    }
    # A set is worth as much as it adds to its commonest word.
    for words in sorted(sets, key=lambda s: (-sum(counts[w] for w in s[1:]), s))[:_MOST_SETS]:
        text = f"text has “{'”, “'.join(words[:-1])}” or “{words[-1]}”"
        yield has_any(words), "word", " ".join(words), text

    def matches(pattern: re.Pattern[str]) -> Flags:
        # The patterns with two ends take quadratic time, and a text's start shows its style.
        return np.array([pattern.search(text, 0, 5000) is not None for text in texts])

    styles = {
        "a negation": has_any(NEGATIONS),
        "a contrast such as “but”": has_any(_CONTRASTS),
        "odd spelling": matches(_DISGUISED) | has_any(_misspelt({w: counts[w] for w in single})),
        **{name: matches(re.compile(pattern)) for name, pattern in _PATTERNS.items()},
    }
    for name, holds in styles.items():
        yield holds, "trait", name, f"text has {name}"


def _misspelt(counts: Mapping[str, int]) -> Iterator[str]:
    """The words that are a much commoner word with an inner letter dropped or two swapped."""
    for word, count in counts.items():
        if count >= _RARER and len(word) >= _SHORTEST_MISSPELT:
            for at in range(1, len(word) - 1):
                dropped = word[:at] + word[at + 1 :]
                swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
                yield from (w for w in (dropped, swapped) if 0 < _RARER * counts.get(w, 0) <= count)
