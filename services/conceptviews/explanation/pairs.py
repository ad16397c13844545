"""The pairs of classes that a user asks about by name."""

from collections.abc import Sequence
from itertools import product

from conceptviews.explanation.class_rows import loosely, nearest
from conceptviews_shared.errors import BadInput

_NAMESAKES = 2


def classes_named(name: str, classes: Sequence[str]) -> list[int]:
    exact = [at for at, each in enumerate(classes) if each == name]
    return exact or [at for at, each in enumerate(classes) if loosely(each) == loosely(name)]


def find_pairs(names: tuple[str, str], classes: Sequence[str]) -> list[tuple[int, int]]:
    """None if a name is unknown, and several where classes share a name."""
    first, second = (classes_named(name, classes)[:_NAMESAKES] for name in names)
    return sorted({(min(a, b), max(a, b)) for a, b in product(first, second) if a != b})


def check_pair(names: tuple[str, str], models: Sequence[Sequence[str]]) -> None:
    """Refuse a pair that none of the models has."""
    if not models or any(find_pairs(names, classes) for classes in models):
        return
    cause = "these are one class"
    for name in names:
        if not classes_named(name, models[0]):
            close = nearest(name, models[0])
            cause = f"no class is called “{name}”" + (
                f"; the nearest is “{close}”" if close else ""
            )
    raise BadInput(f"the pair “{' vs '.join(names)}”: {cause}")
