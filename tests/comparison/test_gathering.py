from itertools import combinations

from conceptviews.comparison.pair import gather, pair_table
from conceptviews.comparison.results import Figures, Pair
from conceptviews_shared.records import Notice


def pair_of(figure, notices=()):
    return Pair(
        figures=Figures(**dict.fromkeys(Figures.model_fields, figure)),
        shared_objects=9,
        changed_predictions=[],
        changed_neighbours=[],
        notices=notices,
    )


def test_pairs_fill_symmetric_matrices_and_a_table():
    comparison = gather(list("abc"), [pair_of(f) for f in (0.1, 0.2, 0.3)], [pair_of(0.5)] * 3)
    assert comparison.matrix("cka") == [[1, 0.1, 0.2], [0.1, 1, 0.3], [0.2, 0.3, 1]]
    assert comparison.matrix("gw_objects") == [[0, 0.1, 0.2], [0.1, 0, 0.3], [0.2, 0.3, 0]]
    assert comparison.baselines("agreement") == [0.5] * 3
    assert list(pair_table(comparison))[2] == ["a", "c", 9, *[0.2] * 7]


def test_a_notice_about_many_pairs_is_given_once():
    pairs = [pair_of(0, [Notice(code="odd", message="Odd.")]) for _ in combinations("abcde", 2)]
    [notice] = gather(list("abcde"), pairs, [pair_of(0)] * 5).notices
    assert notice.message == "a and b; a and c; a and d; a and e; b and c; 5 more pairs: Odd."
