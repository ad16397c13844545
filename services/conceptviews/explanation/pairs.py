"""The pairs of classes that a user asks about by name."""

from collections.abc import Sequence
from itertools import product

from conceptviews_shared.errors import BadInput
from conceptviews_shared.views.class_names import ClassNames, nearest

_NAMESAKES = 2


def find_pairs(names: tuple[str, str], classes: ClassNames) -> list[tuple[int, int]]:
    """No pair if a name is unknown, and several where classes share a name."""
    first, second = (classes.find(name)[:_NAMESAKES] for name in names)
    return sorted({(min(a, b), max(a, b)) for a, b in product(first, second) if a != b})


def check_pair(names: tuple[str, str], models: Sequence[ClassNames]) -> None:
    """Refuse a pair that none of the models has."""
    if not models or any(find_pairs(names, classes) for classes in models):
        return
    cause = "these are one class"
    for name in names:
        if not models[0].find(name):
            close = nearest(name, models[0].names)
            cause = f"no class is called “{name}”" + (
                f"; the nearest is “{close}”" if close else ""
            )
    raise BadInput(f"the pair “{' vs '.join(names)}”: {cause}")
