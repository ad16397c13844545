import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conceptviews_shared.fca.concepts import find_concepts, stream_concepts
from conceptviews_shared.fca.effort import Effort, TooLarge
from conceptviews_shared.fca.stability import log_stability_bound, most_stable, stability
from tests.support import plain_fca as plain
from tests.support.plain_fca import context_of, contexts, dichotomic, members


@given(contexts(short=7, long=range(8)), st.sampled_from([0, 2]))
def test_stability_is_the_share_of_subsets_that_generate_the_intent(context, min_support):
    found = find_concepts(context, min_support)
    expected = [plain.stability(context, members(extent)) for extent in found.extents()]
    assert stability(found) == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(150, 70), (70, 150), (300, 12), (12, 300)])
def test_stability_is_what_whole_numbers_give_in_tables_of_several_words(shape):
    found = find_concepts(context_of(np.random.default_rng(0).random(shape) < 6 / min(shape)))
    generators = {}
    for extent in sorted(map(members, found.extents()), key=len):
        below = sum(count for other, count in generators.items() if other < extent)
        generators[extent] = 2 ** len(extent) - below
    expected = [generators[e] / 2 ** len(e) for e in map(members, found.extents())]
    assert stability(found) == pytest.approx(expected, rel=1e-10)


def test_stability_is_right_where_two_to_the_support_overflows():
    found = find_concepts(context_of([[True, True]] * 3000 + [[True, False]] * 2))
    assert stability(found).tolist() == [0.75, 1.0]


def test_the_bound_never_exceeds_stability_and_ranks_alike():
    found = find_concepts(dichotomic(7, objects=60))
    bound, exact = np.exp(log_stability_bound(found)), stability(found)
    assert (bound <= exact + 1e-12).all()
    assert len(set(np.argsort(-bound)[:40]) & set(np.argsort(-exact)[:40])) >= 36


@pytest.mark.parametrize("threads", [1, 3])
def test_streaming_keeps_the_best_of_all_concepts(threads):
    context = dichotomic(14)
    found = find_concepts(context, 1)
    best = found[np.argsort(-log_stability_bound(found))[:30]].extents()
    kept = most_stable(stream_concepts(context, 1), 30, len(found), Effort(threads=threads))
    assert set(map(members, kept)) == set(map(members, best))


def test_stability_keeps_to_the_budget():
    with pytest.raises(TooLarge, match="past the budget"):
        stability(find_concepts(dichotomic(10)), Effort(1000))
