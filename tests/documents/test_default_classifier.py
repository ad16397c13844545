from itertools import compress, product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax
from scipy.stats import chi2_contingency

from conceptviews import DocumentClassifier
from conceptviews.documents.concepts import KeywordConcepts, as_matrix
from conceptviews.documents.default import fit_temperature, learn_weights
from conceptviews.documents.evaluation import svm_pipeline, try_model
from conceptviews.documents.explanations import explain
from conceptviews.documents.keywords import chi2, chi2_keywords
from conceptviews.documents.model import score
from conceptviews.documents.model_file import model_bytes
from conceptviews.documents.results import ClassifierSummary, Concept, FoldResult, Recipe
from conceptviews.documents.top_concepts import top_concepts
from conceptviews.documents.training import train
from tests.support.documents import TOPICS, corpus_of, topical


def predict(model, texts):
    return next(score(model, model.count(texts))).predicted


def test_chi2_is_pearsons_statistic_for_words_that_favour_the_class():
    expected = chi2_contingency([[8, 2], [5, 25]], correction=False).statistic
    assert chi2(np.array([8, 1]), np.array([13, 13]), 10, 40) == pytest.approx([expected, 0])


def test_keywords_are_the_words_of_the_topic():
    ranked = chi2_keywords(corpus_of(*topical()), 6)
    assert [set(words) for words in ranked] == [set(words) for words in TOPICS.values()]


def test_presence_sums_the_strengths_of_a_concepts_cues():
    either, both = 1, 2
    concepts = KeywordConcepts(
        np.zeros(2, int), as_matrix([[0, 1], [0, 1]], 2), np.array([either, both])
    )
    present = concepts.presence(csr_array([[1, 1], [5, 0], [0, 0]]), np.array([3.0, 4.0]))
    assert present.toarray() == pytest.approx(np.array([[7 / 5, 7 / 5], [1, 0], [0, 0]]))


@pytest.mark.parametrize("seed", range(3))
def test_weights_reach_the_minimum_that_scipy_finds(seed):
    rng = np.random.default_rng(seed)
    present = rng.random((60, 15)) * (rng.random((60, 15)) < 0.3)
    owner, labels = np.arange(15) % 3, rng.integers(3, size=60)
    expected, variance = rng.random(15), rng.random(15) * 5 + 0.1

    held_out = expected[:, None] * rng.random((15, 2))
    shift = np.where(labels[:, None] == owner, held_out[:, 1], held_out[:, 0]) - expected

    def loss(weights):
        chances = log_softmax((present * (weights + shift)) @ np.eye(3)[owner], axis=1)
        return np.sum((weights - expected) ** 2 / variance) / 2 - chances[range(60), labels].sum()

    best = minimize(loss, expected, bounds=[(0, None)] * 15, tol=1e-12).x
    weights = learn_weights(csr_array(present), owner, labels, expected, variance, held_out)
    assert (best == 0).any()
    assert weights == pytest.approx(best, abs=0.01)


def test_a_word_that_decides_a_rare_class_outweighs_the_documents_other_words():
    rng = np.random.default_rng(0)
    words, urgent = rng.zipf(1.2, (3000, 30)) % 20_000, rng.random(3000) < 0.1
    texts = [" ".join(map("w{}".format, row)) for row in words]
    texts = [text + " urgent" * bool(is_so) for text, is_so in zip(texts, urgent, strict=True)]
    model = DocumentClassifier().fit(texts[:2000], urgent[:2000])
    assert np.mean(model.predict(texts[2000:])[urgent[2000:]]) > 0.95
    assert model.score(texts[2000:], urgent[2000:]) > 0.99
    assert model.predict(["nothing known"]).tolist() == [False]


def test_the_svm_reads_chinese_by_its_characters():
    svm = svm_pipeline().fit(["猫在睡觉", "猫吃鱼", "狗在叫", "狗吃肉"], [0, 0, 1, 1])
    assert svm.predict(["小猫很好", "小狗很好"]).tolist() == [0, 1]


def test_the_temperature_that_drew_the_labels_is_found():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, 3)) * 4
    labels = (scores / 2.5 + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert fit_temperature(scores, labels) == pytest.approx(2.5, rel=0.05)


def test_no_two_concepts_of_a_class_have_the_same_documents():
    texts, labels = topical()
    model = train(corpus_of([*texts, "violin cello"], [*labels, "space"]), Recipe())
    concepts = model.concepts[np.flatnonzero(model.concepts.needed == 1)]
    held = concepts.held_by(model.incidence).toarray().T > 0
    assert len({(owner, *row) for owner, row in zip(concepts.owner, held, strict=True)}) == len(
        held
    )
    assert concepts.sizes.max() > 1
    for concept, holders in enumerate(held):
        assert (holders == model.incidence[:, concepts.cues_of(concept)].toarray().T).all()


def test_a_negation_turns_a_word_round_even_in_a_new_phrase():
    good = ["a good film", "good fun", "it is not bad", "never so bad"]
    bad = ["a bad film", "bad fun", "it is not good", "never so good"]
    model = train(corpus_of(good + bad, [1] * 4 + [0] * 4), Recipe())
    questions = ["Good.", "Bad.", "Hardly very good.", "Isn't too bad."]
    assert predict(model, questions).tolist() == [1, 0, 0, 1]


def test_the_vocabulary_grows_with_the_corpus():
    texts = [f"word{number}" for number in range(3000)]
    assert train(corpus_of(texts, np.arange(3000) % 2), Recipe()).training.keywords == 3000


def test_no_pair_is_kept_where_its_words_speak_independently():
    rows = [
        (" ".join(compress(["oven", "salt"], has)), label)
        for has in product([0, 1], repeat=2)
        for label, chance in (("a", 3), ("b", 1))
        for _ in range(10 * chance ** sum(has) * (4 - chance) ** (2 - sum(has)))
    ]
    assert train(corpus_of(*zip(*rows, strict=True)), Recipe()).training.tuning.pairs_per_class == 0


def test_pairs_are_chosen_where_single_keywords_cannot_tell_the_classes_apart():
    colours, fruits = ["red", "green", "blue", "pink"], ["fig", "plum", "pear", "lime"]
    rows = [
        (f"{colours[i]}, {fruits[j]}, {100 * i + 10 * j + copy}", "ab"[(i + j) % 2])
        for i, j, copy in product(range(4), range(4), range(6))
    ]
    rows += [(f"stone {copy}", "c") for copy in range(6)]
    corpus = corpus_of(*zip(*rows, strict=True))
    model = train(corpus, Recipe())
    assert model.training.tuning.pairs_per_class > 0
    assert np.array_equal(predict(model, corpus.texts), corpus.labels)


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
    # "said" is no purer than chance, so its contribution of 3 counts for nothing.
    corpus = corpus_of(["said shares", "said", "said goal", "said"], ["a", "a", "b", "b"])
    totals = {"said": 3, "shares": 1}
    fold = FoldResult(
        documents=[],
        predicted=[],
        training=ClassifierSummary(
            classifier=classifier, keyword_source="chi2", keywords=2, lattices=[]
        ),
        contributions=[(Concept(0, (word,), "all"), total) for word, total in totals.items()],
    )
    top, _ = top_concepts(corpus, [fold])
    assert [(c.keywords, c.contribution) for c in top] == [([w], totals[w]) for w in ranked]


def test_a_signature_is_one_top_concept_however_the_folds_cut_it():
    texts, labels = topical()
    for row in range(6):
        texts[row] += " Yours, chef." if row else " Chef."
        texts[row] += " Gordon, Banks."
    corpus = corpus_of(texts, labels)
    parts = [np.arange(36) % 6 == fold for fold in range(6)]
    folds = [try_model(train(corpus.subset(~part), Recipe()), corpus, part) for part in parts]
    cut = {each.keywords for fold in folds for each, _ in fold.contributions}
    assert sum("chef" in keywords for keywords in cut) > 1
    cooking, _, _ = top_concepts(corpus, folds)
    assert sum("chef" in concept.keywords for concept in cooking) == 1


def test_any_word_of_a_class_with_one_document_speaks_for_it():
    texts, labels = topical()
    model = train(corpus_of([*texts, "violin cello"], [*labels, "music"]), Recipe())
    (prediction,) = explain(model, ["new"], ["A cello."])
    (concept,) = prediction.concepts
    assert prediction.class_ == "music"
    assert (concept.keywords, concept.intent) == (["cello"], ["cello", "violin"])


def test_what_an_explanation_says_of_the_training_documents_is_what_counting_gives():
    random, words = np.random.default_rng(0), np.array([*map("w{}".format, range(12))])
    labels = random.integers(2, size=203)
    held = random.random((203, 12)) < 0.3 + 0.4 * (np.arange(12) % 2 == labels[:, None])
    held[:, 2] = held[:, 0]
    texts = [". ".join(words[row]) for row in held]
    model = DocumentClassifier().fit(texts, labels)
    explained = model.explain(texts[:20])
    assert max(concept.support for each in explained for concept in each.concepts) > 10
    for each in explained:
        for concept in each.concepts:
            has = getattr(held[:, np.isin(words, concept.keywords)], concept.match)(axis=1)
            own, others = (has & ((labels == int(each.class_)) == same) for same in (True, False))
            assert (concept.support, concept.counterexample_count) == (own.sum(), others.sum())
            assert concept.documents == [*map(str, np.flatnonzero(own)[:10])]
            assert concept.counterexamples == [*map(str, np.flatnonzero(others)[:10])]
            assert {*concept.intent} == {*words[held[own].all(axis=0)]}
    (short,) = model.explain(texts[:1], top=1)
    assert short.concepts == explained[0].concepts[:1]
    assert short.concepts[0].contribution + short.rest == pytest.approx(short.score)
