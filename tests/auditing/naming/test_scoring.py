"""Names are chosen on one half, and scored on the other."""

from itertools import combinations

import numpy as np
import pytest

from conceptviews import View, learn_features
from conceptviews.auditing.features.features import summarise_features
from conceptviews.auditing.naming.names import knowledge_table, name_group
from conceptviews.auditing.naming.results import Contrast, Phrases
from conceptviews.auditing.naming.scoring import Evidence, suggest
from conceptviews.auditing.naming.shortlist import shortlist
from conceptviews.auditing.naming.vocabulary import vocabulary_of


def evidence_of(fits):
    return Evidence(np.arange(len(fits)), [f"p{at}" for at in range(fits.shape[1])], fits)


def names_of(target, fits):
    strata, random = np.zeros(len(fits), int), np.random.default_rng(0)
    return next(suggest(target[:, None], evidence_of(fits), strata, random))


def test_a_score_is_the_correlation_on_the_half_that_did_not_choose_the_name():
    fits = np.random.default_rng(0).normal(size=(200, 50))
    target = fits[:, 7] + np.random.default_rng(1).normal(size=200)
    [name] = names_of(target, fits)
    assert name.name == "p7"
    assert name.score == pytest.approx(np.corrcoef(target[1::2], fits[1::2, 7])[0, 1], abs=1e-3)


def test_a_name_that_fits_only_the_half_that_chose_it_is_left_out():
    fits = np.random.default_rng(0).normal(size=(200, 50))
    assert names_of(np.where(np.arange(200) % 2, fits[:, 3], fits[:, 7]), fits) == []


def test_a_weak_name_is_left_out_however_sure_it_is():
    fits = np.random.default_rng(0).normal(size=(4000, 2))
    assert names_of(0.15 * fits[:, 0] + np.random.default_rng(1).normal(size=4000), fits) == []


def test_the_p_value_is_that_of_trying_every_group_of_the_same_size():
    fits = np.repeat(np.r_[9, 8, 7, 6, 3, 5, 4, 3.5, 2, 1, 0, 0, 0, 0], 2)[:, None]
    [name] = names_of((np.arange(28) < 10).astype(float), fits)
    exact = np.mean([sum(group) >= 33 for group in combinations(fits[1::2, 0], 5)])
    assert name.p_value == pytest.approx(exact, abs=0.004)


def test_groups_drawn_at_random_seldom_get_a_name():
    random, own = np.random.default_rng(0), np.arange(90) % 3
    evidence = evidence_of(random.normal(size=(90, 300)) + 3 * random.normal(size=(3, 300))[own])
    orders = (np.argsort(random.random(90) * (1 + 3 * own)).tolist() for _ in range(200))
    groups = [Contrast(members=order[:30], controls=order[30:]) for order in orders]
    assert np.mean([bool(name_group(each, own, evidence, random)) for each in groups]) <= 0.05


def test_a_group_is_named_for_what_it_has_beyond_its_classes():
    random, own = np.random.default_rng(0), np.arange(200) // 100
    inside = np.arange(200) % 100 < np.where(own, 5, 70)
    fits = np.c_[10 * (own == 0), inside] + random.normal(0, 0.3, (200, 2))
    group = Contrast(members=np.flatnonzero(inside), controls=np.flatnonzero(~inside))
    assert [each.name for each in name_group(group, own, evidence_of(fits), random)] == ["p1"]


def test_the_shortlist_has_controls_of_the_same_classes_and_one_of_each_duplicate():
    random, labels = np.random.default_rng(0), np.arange(600) % 3
    activations = np.tile(random.normal(size=(300, 24)), (2, 1))
    view = View(activations, random.normal(size=(3, 24)), labels=labels)
    members = np.flatnonzero((np.arange(600) % 300 < 60) & (labels < 2))
    features = learn_features(view)
    listed = shortlist(view, features, summarise_features(view, features), {"s1": members}, 150, 0)

    inside, controls = listed.slices["s1"].members, listed.slices["s1"].controls
    assert len({row % 300 for row in listed.rows}) == len(listed.rows) == 150
    assert {*inside, *controls} <= set(listed.rows)
    assert np.isin(inside, members).all()
    assert not np.isin(controls, members).any()
    assert np.bincount(labels[controls]).tolist() == (2 * np.bincount(labels[inside])).tolist()


def test_an_unreadable_image_is_no_evidence():
    phrases = Phrases(names=["a"], questions=[], neutral=["b"])
    evidence = Evidence.of_images(
        [4, 5, 6], np.array([[1, 0], [np.nan] * 2, [0, 1]]), phrases, np.eye(2)
    )
    assert evidence.rows.tolist() == [4, 6]
    assert evidence.about(["a"]).fits.ravel().tolist() == [1, -1]


def test_a_vocabulary_is_looked_for_in_texts_whatever_its_case_and_signs():
    texts = ["Sent from my PHONE.", "my phone was sent from here", " "] * 4
    phrases = vocabulary_of(["Sent from my phone!", "fax"], "words")
    evidence = Evidence.of_texts(range(12), texts, phrases)
    assert evidence.phrases == ["Sent from my phone!"]
    assert evidence.rows[evidence.fits[:, 0] > 0].tolist() == [0, 3, 6, 9]


@pytest.mark.parametrize(("text", "word"), [("फ़िल्म अच्छी है", "अच्छी"), ("这部电影很好", "好")])
def test_words_are_found_with_their_vowel_signs_and_without_spaces(text, word):
    assert word in Evidence.of_texts(range(8), [text, "other"] * 4, None).phrases


@pytest.mark.parametrize("texts", [[""] * 9, ["?!"] * 9, list("abcdefghi")])
def test_texts_without_common_words_give_no_names(texts):
    evidence = Evidence.of_texts(range(9), texts, None)
    assert list(evidence.phrases) == []
    assert names_of(np.arange(len(evidence.rows)), evidence.fits) == []


def test_a_class_has_what_most_of_its_images_have_and_a_split_vote_is_unknown():
    labels = np.repeat([0, 1, 2], 10)
    view = View(np.eye(4)[labels], np.eye(4), labels=labels, classes=list("abcd"))
    best = [0] * 9 + [1] * 11 + [0, 1] * 5
    assert knowledge_table(view, evidence_of(np.eye(3)[best]), [["p0", "p1", "p2"]]) == [
        ["class", "p0", "p1"],
        ["a", "yes", "no"],
        ["b", "no", "yes"],
        ["c", "?", "?"],
    ]


def test_an_answer_that_fits_everything_a_little_is_given_to_no_class():
    labels = np.repeat([0, 1, 2], 10)
    view = View(np.eye(3)[labels], np.eye(3), labels=labels, classes=list("abc"))
    fits = np.array([[1, 0.9, 0], [1, 0, 0.9], [1, 1.1, 0]])[labels]
    assert knowledge_table(view, evidence_of(fits), [["p0", "p1", "p2"]]) == [
        ["class", "p1"],
        ["a", "?"],
        ["b", "no"],
        ["c", "yes"],
    ]
