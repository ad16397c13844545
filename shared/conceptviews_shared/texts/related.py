"""Which words can describe a group of texts, and which of them belong together."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from conceptviews_shared.texts.phrases import NEGATED, NEGATIONS
from conceptviews_shared.texts.words import CHARACTER, WORDS

# scikit-learn's list takes a second to import, and holds topics such as "fire" and "system".
_STOP_WORDS = NEGATIONS | set(
    """about above after again against all also am an and any are as at be because been before being
    below between both but by ca can could did do does doing down during each even ever every few
    for from further had has have having he her here hers herself him himself his how if im in into
    is it its itself just let ll may me might more most much must my myself now of off on once one
    only or other our ours ourselves out over own re same shall she should so some such than that
    the their theirs them themselves then there these they this those through to too under until up
    us ve very was we were what when where which while who whom whose why will with wo would yet you
    your yours yourself ain aren couldn didn doesn don hadn hasn haven isn shouldn wasn weren
    wouldn""".split()  # noqa: SIM905
)
_STRAY = re.compile(rf"(?!{CHARACTER}).")
# Each ending with what stands in its place in the base form, the likelier readings first.
_ENDINGS = [
    each.split("/")
    for each in "s/ es/ ies/y men/man ed/e ed/ ied/y ing/e ing/".split()  # noqa: SIM905
] + [[letter + ending, ""] for letter in "bdglmnprt" for ending in ("ed", "ing")]
_MOST_EMBEDDED, _LARGEST_SET = 3000, 8
_LEAST_SIMILARITY = 0.45


def is_content(keyword: str) -> bool:
    """Whether a word or phrase has no stop word and no lone letter or digit in it."""
    words = keyword.removesuffix(NEGATED).split()
    return not any(word in _STOP_WORDS or _STRAY.fullmatch(word) for word in words)


def word_forms(words: Sequence[str]) -> list[list[str]]:
    """The sets of words that are English inflections of one of them, such as "hate" and "hated"."""
    known, forms = {word for word in words if len(word) > 2}, defaultdict(list)
    for word in words:
        bases = (
            word.removesuffix(ending) + base for ending, base in _ENDINGS if word.endswith(ending)
        )
        forms[next(filter(known.__contains__, bases), word)].append(word)
    return [each[:_LARGEST_SET] for each in forms.values() if each[1:]]


def words_to_embed(texts: Iterable[str]) -> list[str]:
    """The commonest content words that more than one text has."""
    counts = Counter(word for text in texts for word in set(WORDS.keywords_in(text)))
    words = sorted(word for word, count in counts.items() if count > 1 and is_content(word))
    return sorted(words, key=lambda word: -counts[word])[:_MOST_EMBEDDED]


def similar_words(words: Sequence[str], vectors: np.ndarray) -> Iterator[tuple[str, ...]]:
    """Nested sets of words with a similar meaning, by average linkage on their vectors."""
    from scipy.cluster.hierarchy import linkage

    if len(words) < 3:
        return
    sets = [[at] for at in range(len(words))]
    # All single words share one direction, which would make any two of them look alike.
    for a, b, distance, size in linkage(vectors - vectors.mean(axis=0), "average", "cosine"):
        if distance > 1 - _LEAST_SIMILARITY:
            return
        sets.append(sets[int(a)] + sets[int(b)])
        if size <= _LARGEST_SET:
            yield tuple(words[at] for at in sorted(sets[-1]))
