"""With `abstain=False` it is a classifier like any other."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted, validate_data

from conceptviews import DocumentClassifier
from conceptviews.documents.evaluation import svm_pipeline
from tests.support.documents import topical


def spelled(X):
    rows = np.floor(X * 2.0).astype(int).tolist()
    return [", ".join(f"c{at}v{value + 1000}" for at, value in enumerate(row)) for row in rows]


class OnNumbers(DocumentClassifier):
    """scikit-learn gives a text model none of its checks with data, so this spells numbers out."""

    def fit(self, X, y):
        return super().fit(spelled(validate_data(self, X)), y)

    def _scored(self, X):
        check_is_fitted(self)
        return super()._scored(spelled(validate_data(self, X, reset=False)))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = False, True
        return tags


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize(("kind", "checks"), [(DocumentClassifier, 1), (OnNumbers, 40)])
def test_it_passes_the_estimator_checks(kind, checks):
    results = check_estimator(kind(abstain=False), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert sum(each["status"] == "passed" for each in results) >= checks


def test_a_text_with_no_evidence_gets_the_commonest_class_by_every_method(tmp_path):
    model = DocumentClassifier(abstain=False).fit(["awful", "great", "fine", "good"], [0, 1, 1, 1])
    assert model.predict(["so"]).tolist() == [1]
    assert model.predict_proba(["so"]).tolist() == [[0.25, 0.75]]
    assert model.decision_function(["so"]) > 0
    (explained,) = model.explain(["so"])
    assert (explained.class_, explained.probability, explained.concepts) == ("1", 0.75, [])
    model.save(tmp_path / "model.json")
    loaded = DocumentClassifier.load(tmp_path / "model.json")
    assert loaded.predict(["so"]).tolist() == ["1"]
    assert loaded.set_params(abstain=True).predict(["so"]).tolist() == ["no evidence"]


def test_it_works_in_pipelines_searches_and_ensembles():
    texts, labels = topical()
    texts[0] = "Unheard of"
    frame, model = pd.DataFrame({"text": texts}), DocumentClassifier(abstain=False)
    pipeline = make_pipeline(FunctionTransformer(lambda rows: rows["text"]), model)
    grid = {"documentclassifier__min_support": [1, 4]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=2, error_score="raise")
    assert search.fit(frame, labels).best_score_ > np.log(1 / 2)
    vote = VotingClassifier([("concepts", model), ("svm", svm_pipeline())])
    for outer in (vote, CalibratedClassifierCV(model, cv=2)):
        assert cross_val_predict(outer, texts, labels, cv=2)[1:].tolist() == labels[1:]


def test_only_the_default_classifier_offers_probabilities():
    assert not hasattr(DocumentClassifier("lazy"), "predict_proba")


def test_probabilities_are_calibrated_on_real_reviews(reference):
    train, test = (
        pd.read_csv(reference / f"texts/sst2/{part}.tsv", sep="\t", header=None, quoting=3)
        for part in ("train", "test")
    )
    chances = DocumentClassifier().fit(train[0], train[1]).predict_proba(test[0])
    sure, right = chances.max(axis=1), chances.argmax(axis=1) == test[1]
    assert right.mean() > 0.805
    assert np.abs(np.bincount((sure * 10).astype(int), sure - right)).sum() / len(sure) < 0.04
