import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.support.documents import corpus_of, topical


def test_folds_are_stratified():
    corpus = corpus_of(*topical(per_class=12))
    folds = corpus.folds(4, seed=0)
    assert np.bincount(corpus.labels * 4 + folds).tolist() == [3] * 12
    assert not np.array_equal(folds, corpus.folds(4, seed=1))


@given(st.integers(2, 10), st.integers(0, 99))
def test_duplicates_share_a_fold_even_under_another_label(count, seed):
    texts, labels = topical()
    copies = [f" {text.upper()}\r\n" for text in texts[:15]]
    folds = corpus_of(texts + copies, labels + ["space"] * 15).folds(count, seed)
    assert np.array_equal(folds[:15], folds[-15:])
    assert len(set(folds)) == count


def test_folds_do_not_depend_on_the_order_of_the_documents():
    texts, labels = topical()
    forwards = corpus_of(texts, labels).folds(5, 0)
    backwards = corpus_of(texts[::-1], labels[::-1]).folds(5, 0)
    assert np.array_equal(forwards, backwards[::-1])
