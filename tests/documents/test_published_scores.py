"""Both of the paper's formulas on a corpus that fits on a page, and against brute force.

pets  d1: cat dog fur        the lattice of pets          extent     counterexamples
      d2: cat dog              {cat}                      d1 d2 d3   d5
      d3: cat fur              {cat, dog}                 d1 d2
                               {cat, fur}                 d1 d3      d5
                               {cat, dog, fur}            d1
                               {cat, dog, fur, wolf}
wild  d4: wolf dog           the lattice of wild
      d5: wolf cat fur         {wolf}                     d4 d5
                               {wolf, dog}                d4
                               {wolf, cat, fur}           d5
                               {cat, dog, fur, wolf}
"""

from dataclasses import replace
from itertools import chain, combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conceptviews.documents import published
from conceptviews.documents.edge_network import EdgeNetwork, Layer
from conceptviews.documents.evaluation import try_model
from conceptviews.documents.explanations import explain
from conceptviews.documents.model import score
from conceptviews.documents.results import Recipe
from conceptviews.documents.top_concepts import top_concepts
from conceptviews.documents.training import train, training_notices
from tests.support.documents import corpus_of

TOY = corpus_of(
    ["cat dog fur", "cat dog", "cat fur", "wolf dog", "wolf cat fur"], ["pets"] * 3 + ["wild"] * 2
)
KEYWORDS = [["cat", "dog", "fur"], ["wolf"]]


def toy(classifier, **options):
    return train(TOY, Recipe(classifier=classifier, **options), KEYWORDS)


def scores(model, text):
    return next(score(model, model.count([text]))).scores[0].tolist()


def test_each_class_gets_its_own_lattice_and_covering_graph():
    sizes = toy("lazy").training.lattices
    assert [(size.concepts, size.covers) for size in sizes] == [(5, 5), (4, 4)]


def test_the_lazy_score_is_equation_1():
    # Overlap x extent. {cat, fur} has just half of its intent, and {wolf, cat, fur} less.
    pets = (1 * 3 + 2 * 2 + 1 * 2 + 2 * 1 + 2 * 0) / 5
    wild = (0 + 1 * 1 + 0 + 2 * 0) / 4
    assert scores(toy("lazy"), "cat dog") == pytest.approx([pets, wild])


def test_the_lazy_score_leaves_out_concepts_with_too_many_counterexamples():
    pets = (2 * 2 + 2 * 1 + 2 * 0) / 3
    assert scores(toy("lazy", max_counterexamples=0), "cat dog") == pytest.approx([pets, 1 / 4])


def test_the_containment_score_divides_each_concept_by_its_counterexamples():
    pets, wild = (1 / 2 + 1 / 2) / 5, (1 + 1) / 4
    assert scores(toy("containment"), "wolf cat fur") == pytest.approx([pets, wild])


def test_the_edge_score_is_equation_2():
    # This network sees an edge where the concept has "fur" and the document has "dog".
    kernel = np.array([[0, 0, 1, 0, 0, 1, 0, 0]], np.float32).T
    network = EdgeNetwork([Layer(kernel, np.array([-1.5], np.float32))])
    model = replace(toy("containment"), recipe=Recipe(classifier="edge"), network=network)
    assert scores(model, "cat dog") == pytest.approx([(1 / 2 + 1 + 1) / 5, (1 + 1) / 4])
    assert scores(model, "cat fur") == [0, 0]


def test_an_explanation_names_each_concepts_documents_and_counterexamples():
    (prediction,) = explain(toy("containment"), ["new"], ["A dog and a Cat."])
    assert (prediction.class_, prediction.runner_up) == ("pets", None)
    assert [
        (c.intent, c.contribution, c.documents, c.counterexamples) for c in prediction.concepts
    ] == [
        (["cat", "dog"], pytest.approx(1 / 5), ["d1", "d2"], []),
        (["cat"], pytest.approx(1 / 10), ["d1", "d2", "d3"], ["d5"]),
    ]


def test_lazy_concepts_that_rest_on_the_same_words_are_one_reason():
    # {cat}, {cat, dog} and {cat, fur} all count, each by "cat" alone.
    (prediction,) = explain(toy("lazy"), ["new"], ["cat"])
    (reason,) = prediction.concepts
    assert (reason.keywords, reason.support, reason.counterexamples) == (["cat"], 3, ["d5"])
    assert reason.contribution == pytest.approx((3 + 2 + 2) / 5) == prediction.score


def test_edges_from_concepts_that_share_no_word_with_the_text_come_last():
    sees_every_edge = EdgeNetwork([Layer(np.zeros((8, 1), np.float32), np.ones(1, np.float32))])
    model = replace(toy("containment"), recipe=Recipe(classifier="edge"), network=sees_every_edge)
    (prediction,) = explain(model, ["new"], ["fur"])
    assert [each.keywords for each in prediction.concepts] == [["fur"], []]
    assert sum(each.contribution for each in prediction.concepts) == pytest.approx(prediction.score)


def test_a_contribution_is_the_sum_of_a_concepts_terms_over_the_documents():
    pets, _ = top_concepts(TOY, [try_model(toy("containment"), TOY, np.full(5, True))])
    found = {
        " ".join(c.keywords): (c.contribution, c.support, c.counterexample_count) for c in pets
    }
    assert found["cat"] == pytest.approx((4 / 2 / 5, 3, 1))
    assert found["cat fur"] == pytest.approx((3 / 2 / 5, 2, 1))
    assert found["cat dog"] == pytest.approx((2 / 5, 2, 0))


WORDS = ["aa", "bb", "cc", "dd", "ee"]
keyword_sets = st.frozensets(st.sampled_from(WORDS))
class_documents = st.lists(keyword_sets, min_size=1, max_size=5)


def plain_scores(own, others, g, k):
    subsets = chain.from_iterable(combinations(own, size) for size in range(len(own) + 1))
    intents = {frozenset(WORDS).intersection(*documents) for documents in subsets}
    x = {intent: sum(intent <= other for other in others) for intent in intents}
    lazy = [
        len(i & g) * sum(i <= document for document in own) * (len(i & g) >= len(i) / 2)
        for i in intents
        if x[i] <= k
    ]
    return {
        "lazy": np.mean(lazy or 0),
        "containment": np.mean([(i <= g) / (x[i] + 1) for i in intents]),
    }


@given(class_documents, class_documents, keyword_sets, st.integers(0, 3))
def test_the_scores_agree_with_brute_force(first, second, g, k):
    corpus = corpus_of([*map(" ".join, first + second)], ["a"] * len(first) + ["b"] * len(second))
    expected = plain_scores(first, second, g, k), plain_scores(second, first, g, k)
    for name in ("lazy", "containment"):
        model = train(corpus, Recipe(classifier=name, max_counterexamples=k), [WORDS, []])
        assert scores(model, " ".join(g)) == pytest.approx([each[name] for each in expected])


def test_a_lattice_that_would_explode_keeps_the_lowest_support_that_fits(monkeypatch):
    # Each of 40 documents lacks another word, so the lattice has 2⁴⁰ concepts.
    monkeypatch.setattr(published, "MAX_CONCEPTS_OF_CLASS", 1000)
    words = [f"w{number}" for number in range(40)]
    texts = [" ".join(set(words) - {word}) for word in words]
    corpus = corpus_of([*texts, "w1"], ["dense"] * 40 + ["plain"])
    training = train(corpus, Recipe(classifier="containment"), [words, []]).training
    dense, plain = training.lattices
    assert (dense.concepts, dense.min_support, plain.min_support) == (1 + 40 + 780, 38, 0)
    (notice,) = training_notices([training], corpus.classes, 0)
    assert notice.code == "minimum-support"
    assert notice.message.endswith("dense (38).")


def test_a_class_below_the_minimum_support_is_named():
    training = toy("lazy", min_support=3).training
    (notice,) = training_notices([training], TOY.classes, 3)
    assert notice.message.endswith("never predicts: wild.")
