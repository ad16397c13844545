"""The phrases that names are chosen from: the built-in ones, or a user's."""

from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from conceptviews.auditing.naming.results import Phrases
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.text import decode

MOST_PHRASES, LONGEST_PHRASE = 20_000, 200


def built_in_vocabulary() -> Phrases:
    """About a thousand everyday things, and ways in which a picture can look."""
    folder = files(__package__) / "phrases"
    text = "".join(
        (folder / f"{n}.txt").read_text("utf-8") for n in ("things", "looks", "questions")
    )
    lines = _parsed(text.splitlines())
    neutral = [answer for line in lines if line[1:] for answer in line]
    return Phrases(names=_names(lines), questions=_questions(lines), neutral=neutral)


def vocabulary_of_file(path: Path, name: str) -> Phrases:
    if path.stat().st_size > 4 * MOST_PHRASES * LONGEST_PHRASE:
        raise BadInput(f"{name}: this is too large for a vocabulary of {MOST_PHRASES:,} phrases")
    return vocabulary_of(decode(path.read_bytes(), name).splitlines(), name)


def vocabulary_of(text: Iterable[str], name: str) -> Phrases:
    """One phrase a line. A line of several, between bars, is also a question.

    >>> own = vocabulary_of(["# Lungs", "a drain", "a child | an adult"], "words.txt")
    >>> own.names, own.questions
    (['a drain', 'a child', 'an adult'], [['a child', 'an adult']])
    """
    lines, usual = _parsed(text), built_in_vocabulary()
    if not 0 < len(names := _names(lines)) <= MOST_PHRASES:
        raise BadInput(
            f"{name}: a vocabulary has from 1 to {MOST_PHRASES:,} phrases, one a line, "
            f"and this has {len(names):,}"
        )
    if len(longest := max(names, key=len)) > LONGEST_PHRASE:
        raise BadInput(
            f"{name}: a phrase may have {LONGEST_PHRASE} characters, and “{longest[:40]}…” has "
            f"{len(longest):,}. Write one phrase a line"
        )
    return Phrases(
        names=names, questions=_questions(lines) or usual.questions, neutral=usual.neutral
    )


def _parsed(text: Iterable[str]) -> list[list[str]]:
    lines = (line.split("|") for line in text if line.split()[:1] != ["#"])
    return [list(dict.fromkeys(" ".join(p.split()) for p in line if p.strip())) for line in lines]


def _names(lines: list[list[str]]) -> list[str]:
    return list(dict.fromkeys(phrase for line in lines for phrase in line))


def _questions(lines: list[list[str]]) -> list[list[str]]:
    return [line for line in lines if line[1:]]
