"""From the pairs of a sweep to its matrices."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from conceptviews.comparison.results import Comparison, Figures, Measure, NamedPair, Pair
from conceptviews_shared.records import Notice

_NAMED = 5


def gather(names: list[str], pairs: Sequence[Pair], unrelated: Sequence[Pair]) -> Comparison:
    """`pairs` are in the order of `combinations(names, 2)`, and `unrelated` in that of `names`."""
    named = [
        NamedPair(first=first, second=second, pair=pair)
        for (first, second), pair in zip(combinations(names, 2), pairs, strict=True)
    ]
    subjects = defaultdict(list)
    for each in named:
        for notice in each.pair.notices:
            subjects[notice].append(f"{each.first} and {each.second}")
    for name, baseline in zip(names, unrelated, strict=True):
        for notice in baseline.notices:
            subjects[notice].append(f"{name} and its unrelated view")
    return Comparison(
        names=names,
        **{figure: _measure(figure, pairs, unrelated) for figure in Figures.model_fields},
        pairs=named,
        notices=[
            Notice(code=notice.code, message=f"{_first_few(about)}: {notice.message}")
            for notice, about in subjects.items()
        ],
    )


def _first_few(subjects: list[str]) -> str:
    more = [f"{len(subjects) - _NAMED:,} more pairs"] if len(subjects) > _NAMED else []
    return "; ".join(subjects[:_NAMED] + more)


def _measure(figure: str, pairs: Sequence[Pair], unrelated: Sequence[Pair]) -> Measure:
    baselines = [getattr(baseline.figures, figure) for baseline in unrelated]
    identical = 0.0 if figure.startswith("gw_") else 1.0
    # A figure that a model lacks against its own shuffled view is undefined against itself too.
    values = [[None if baseline is None else identical] * len(baselines) for baseline in baselines]
    for (row, column), pair in zip(combinations(range(len(values)), 2), pairs, strict=True):
        values[row][column] = values[column][row] = getattr(pair.figures, figure)
    return Measure(values=values, unrelated=baselines)


def pair_table(comparison: Comparison) -> Iterator[list[object]]:
    yield ["first", "second", "shared_objects", *Figures.model_fields]
    for each in comparison.pairs:
        figures = each.pair.figures.model_dump().values()
        yield [each.first, each.second, each.pair.shared_objects, *figures]
