from itertools import product

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import chi2_contingency

from conceptviews.documents.concepts import Concepts, as_matrix
from conceptviews.documents.explanations import explain
from conceptviews.documents.keywords import chi2, chi2_keywords
from conceptviews.documents.model import predict
from conceptviews.documents.model_file import model_bytes
from conceptviews.documents.top_concepts import top_concepts
from conceptviews.documents.training import train
from conceptviews.documents.weighting import learn_weights, presence
from conceptviews_shared.messages.document_results import Contribution, FoldResult, Training
from conceptviews_shared.messages.documents import Recipe
from tests.support.documents import TOPICS, corpus_of, topical


def test_chi2_is_pearsons_statistic_for_words_that_favour_the_class():
    expected = chi2_contingency([[8, 2], [5, 25]], correction=False).statistic
    assert chi2(np.array([8, 1]), np.array([13, 13]), 10, 40) == pytest.approx([expected, 0])


def test_keywords_are_the_words_of_the_topic():
    ranked = chi2_keywords(corpus_of(*topical()), 6, [1, 1, 1])
    assert [set(words) for words in ranked] == [set(words) for words in TOPICS.values()]


def test_presence_sums_the_strengths_of_a_concepts_cues():
    either, both = 1, 2
    concepts = Concepts(np.zeros(2, int), as_matrix([[0, 1], [0, 1]], 2), np.array([either, both]))
    present = presence(csr_array([[1, 1], [5, 0], [0, 0]]), np.array([3.0, 4.0]), concepts)
    assert present.toarray() == pytest.approx(np.array([[7 / 5, 7 / 5], [1, 0], [0, 0]]))


def test_weights_minimise_the_penalised_cross_entropy():
    # By symmetry the first two are equal, and solve 1 / (1 + exp(w)) = penalty * w.
    present = csr_array([[1.0, 0, 0], [0, 1, 1]])
    penalty = 1 / (1 + np.e)
    weights = learn_weights(present, np.array([0, 1, 0]), np.array([0, 1]), penalty)
    assert weights == pytest.approx([1, 1, 0], abs=0.01)


def test_every_concept_is_a_different_formal_concept_of_its_class():
    texts, labels = topical()
    model = train(corpus_of(texts, labels), Recipe())
    held = model.concepts.held_by(model.incidence).toarray().T > 0
    incidence, seen = model.incidence.toarray() > 0, set()
    for holders, owner in zip(held, model.concepts.owner, strict=True):
        own = model.labels == owner
        intent = incidence[holders & own].all(axis=0)
        assert np.array_equal(incidence[:, intent].all(axis=1) & own, holders & own)
        seen.add(tuple(holders & own))
    assert len(seen) == len(model.concepts) > 0


def test_pairs_are_chosen_where_single_keywords_cannot_tell_the_classes_apart():
    colours, fruits = ["red", "green", "blue", "pink"], ["fig", "plum", "pear", "lime"]
    rows = [
        (f"{colours[i]} {fruits[j]} {100 * i + 10 * j + copy}", "ab"[(i + j) % 2])
        for i, j, copy in product(range(4), range(4), range(6))
    ]
    rows += [(f"stone {copy}", "c") for copy in range(6)]
    corpus = corpus_of(*zip(*rows, strict=True))
    model = train(corpus, Recipe())
    assert model.training.tuning.pairs_per_class > 0
    assert np.array_equal(predict(model, corpus.words.of(model.keywords)), corpus.labels)


@pytest.mark.parametrize("recipe", [Recipe(), Recipe(classifier="lazy", keywords="chi2")])
def test_held_out_documents_leave_no_trace_in_the_model(recipe):
    texts, labels = topical()
    whole = corpus_of([*texts, "aardvark oven orbit zebra"], [*labels, "space"])
    fold = whole.subset(np.arange(len(texts) + 1) < len(texts))
    assert model_bytes(train(fold, recipe)) == model_bytes(train(corpus_of(texts, labels), recipe))


@pytest.mark.parametrize(
    ("classifier", "ranked"), [("default", ["shares", "said"]), ("lazy", ["said", "shares"])]
)
def test_a_word_of_many_classes_does_not_lead_the_defaults_top_concepts(classifier, ranked):
    # "said" has the purity 1/2, so its contribution of 3 counts as 3/4.
    corpus = corpus_of(["said shares", "said", "said goal", "said"], ["a", "a", "b", "b"])
    totals = {"said": 3, "shares": 1}
    fold = FoldResult(
        documents=[],
        predicted=[],
        training=Training(classifier=classifier, keyword_source="chi2", keywords=2, lattices=[]),
        contributions=[
            Contribution(class_=0, keywords=[word], match="all", contribution=total)
            for word, total in totals.items()
        ],
    )
    top, _ = top_concepts(corpus, [fold])
    assert [(c.keywords, c.contribution) for c in top] == [([w], totals[w]) for w in ranked]


def test_any_word_of_a_class_with_one_document_speaks_for_it():
    texts, labels = topical()
    model = train(corpus_of([*texts, "violin cello"], [*labels, "music"]), Recipe())
    (prediction,) = explain(model, ["new"], ["A cello."])
    (concept,) = prediction.concepts
    assert prediction.class_ == "music"
    assert (concept.keywords, concept.intent) == (["cello"], ["cello", "violin"])
