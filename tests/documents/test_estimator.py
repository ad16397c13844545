import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from conceptviews import BadInput, DocumentClassifier
from conceptviews.documents.keywords import yake_keywords
from tests.support.documents import corpus_of, topical

TEXTS, LABELS = topical(20)
NEW = [
    "The lunar ROCKET left its orbit of the planet, and the coach had butter.",
    "The referee gave the striker a penalty, and it was a goal!",
    "Nothing known here.",
    "",
]


@pytest.fixture(scope="module", params=["default", "lazy", "containment"])
def fitted(request):
    keywords = None if request.param == "default" else "chi2"
    return DocumentClassifier(request.param, keywords=keywords, keywords_per_class=6).fit(
        TEXTS, LABELS
    )


def test_unseen_documents_are_classified(fitted):
    assert fitted.score(*topical(seed=1)) > 0.9


def test_a_document_with_no_known_keyword_gets_no_evidence(fitted):
    assert fitted.predict(NEW).tolist() == ["space", "football", "no evidence", "no evidence"]
    assert [each.class_ for each in fitted.explain(NEW)] == ["space", "football", None, None]


def test_contributions_add_up_to_the_score(fitted):
    texts, _ = topical(seed=2)
    for prediction, scores in zip(
        fitted.explain(texts), fitted.decision_function(texts), strict=True
    ):
        contributions = [concept.contribution for concept in prediction.concepts]
        assert sum(contributions) == pytest.approx(scores.max()) == prediction.score
        assert contributions == sorted(contributions, reverse=True)
        assert (prediction.runner_up.score if prediction.runner_up else 0) == np.sort(scores)[-2]


def test_the_winners_keywords_are_marked_in_the_text(fitted):
    prediction = fitted.explain(NEW)[0]
    marked = [NEW[0][mark.start : mark.end] for mark in prediction.marks]
    assert marked == ["lunar", "ROCKET", "orbit", "planet"]
    assert prediction.runner_up.keywords in (["coach"], ["butter"])


def test_a_saved_model_decides_and_explains_as_before(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = DocumentClassifier.load(tmp_path / "model")
    assert loaded.explain(NEW) == fitted.explain(NEW)
    assert loaded.get_params() == fitted.get_params()


def test_yakes_keywords_are_single_words_in_lower_case():
    texts = [
        "We send e-mail about NASA. NASA reads e-mail. NASA flies.",
        "We like Soup. The Soup is on. It is Soup.",
    ]
    assert yake_keywords(corpus_of(texts, ["a", "b"]), 1) == [["nasa"], ["soup"]]


def test_it_works_in_a_grid_search_on_a_data_frame():
    frame = pd.DataFrame({"text": TEXTS, "label": pd.factorize(pd.Series(LABELS))[0] * 10})
    search = GridSearchCV(DocumentClassifier(), {"keywords_per_class": [1, 6]}, cv=2)
    search.fit(frame["text"], frame["label"])
    assert search.best_params_ == {"keywords_per_class": 6}
    assert search.predict(NEW).tolist() == [20, 10, -1, -1]


def test_two_classes_get_one_signed_score_and_no_evidence_is_neither():
    model = DocumentClassifier().fit(["awful", "great"], [-1, 1])
    assert np.sign(model.decision_function(["awful", "great", "so"])).tolist() == [-1, 1, 0]
    assert model.predict(["awful", "great", "so"]).tolist() == [-1, 1, -2]


@pytest.mark.parametrize("classifier", ["default", "lazy", "containment"])
@pytest.mark.parametrize("texts", [["", "?"], ["same", "same"]])
def test_texts_that_tell_nothing_give_no_evidence(classifier, texts, recwarn):
    model = DocumentClassifier(classifier, keywords="chi2").fit(texts, ["a", "b"])
    assert model.predict(["same"]).tolist() == ["no evidence"]


@pytest.mark.parametrize(
    ("options", "texts", "labels", "cause"),
    [
        ({}, "one text", ["a"], "sequence of texts"),
        ({}, pd.DataFrame({"text": ["aa", "bb"]}), ["a", "b"], "sequence of texts"),
        ({}, ["aa", None], ["a", "b"], r"X\[1\] is NoneType"),
        ({}, ["aa", "bb"], ["a", "a"], "2 to 500 classes"),
        ({"keywords_per_class": 0}, ["aa", "bb"], ["a", "b"], "keywords_per_class"),
        ({"keywords": "yake"}, ["aa", "bb"], ["a", "b"], "YAKE's keywords are for"),
    ],
)
def test_bad_input_names_the_cause(options, texts, labels, cause):
    with pytest.raises(BadInput, match=cause):
        DocumentClassifier(**options).fit(texts, labels)


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        DocumentClassifier().predict(NEW)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.json"
    DocumentClassifier(keywords_per_class=3).fit(TEXTS, LABELS).save(path)
    return path.read_bytes()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda model: json.dumps(model | {"format": 3}).encode(), "format 3.*upgrade"),
        (lambda model: json.dumps(model).encode()[:-9], "not a whole model"),
        (pickle.dumps, "not a whole model"),
        (lambda model: json.dumps(model | {"keywords": []}).encode(), "unknown keyword"),
        (lambda model: json.dumps(model | {"classes": ["a", "b"]}).encode(), "unknown class"),
        (lambda model: json.dumps(model | {"recipe": {"classifier": "edge"}}).encode(), "layers"),
    ],
)
def test_a_newer_or_damaged_model_is_refused(saved, tmp_path, change, cause):
    path = tmp_path / "model.json"
    path.write_bytes(change(json.loads(saved)))
    with pytest.raises(BadInput, match=f"model.json: .*{cause}"):
        DocumentClassifier.load(path)
