import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.metrics import accuracy_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

from conceptviews import BadInput, View, analyze, extract

pytestmark = pytest.mark.filterwarnings("ignore")

WINE, KINDS = load_wine(return_X_y=True, as_frame=True)
SCALED = StandardScaler().fit_transform(WINE)
PEOPLE = pd.DataFrame(
    {
        "job": pd.Categorical(np.where(WINE.ash > 2.4, "cook", None)),
        "age": WINE.alcohol.where(WINE.hue < 1.2),
    }
).sample(frac=1, random_state=0)
RICH = KINDS.map({0: "yes", 1: "no", 2: "no"}).loc[PEOPLE.index]
TEXTS = [
    f"a {'fine' if a > 13 else 'dull'} wine of hue {h:.1f}"
    for a, h in WINE[["alcohol", "hue"]].to_numpy()
]
TAGS = pd.DataFrame({"strong": WINE.alcohol > 13, "dark": WINE.hue < 1, "first": KINDS == 0}) * 1
DIGITS, DIGIT = (each[:200] for each in load_digits(return_X_y=True))


def for_people(last):
    steps = (OneHotEncoder(), ["job"]), (SimpleImputer(), ["age"])
    return make_pipeline(make_column_transformer(*steps), last)


class Doubling(BaseEstimator):
    def fit(self, X, y):
        return self

    def transform(self, X):
        return 2 * X


CASES = {
    "own step": (make_pipeline(Doubling(), LogisticRegression()), SCALED, KINDS, True),
    "selection": (RFE(LogisticRegression(), step=7), SCALED, KINDS, False),
    "pipeline": (for_people(LogisticRegression()), PEOPLE, RICH, True),
    "boosting": (HistGradientBoostingClassifier(max_iter=5), PEOPLE, RICH, False),
    "own threshold": (
        FixedThresholdClassifier(for_people(LogisticRegression()), threshold=0.2),
        PEOPLE,
        RICH,
        True,
    ),
    "search": (GridSearchCV(LogisticRegression(), {"C": [0.1]}, cv=2), SCALED, KINDS + 1, True),
    "mlp": (MLPClassifier((6, 5), max_iter=30, random_state=0), SCALED, KINDS, True),
    "margins": (LinearSVC(), sparse.csr_array(SCALED), np.where(KINDS == 1, 1, -1), True),
    "kernel": (SVC(), np.c_[DIGITS, DIGITS], DIGIT, False),
    "one against the rest": (
        SGDClassifier("log_loss", alpha=0.1, random_state=0),
        SCALED,
        KINDS,
        False,
    ),
    "texts": (make_pipeline(TfidfVectorizer(), LogisticRegression()), TEXTS, KINDS == 0, True),
    "wide": (make_pipeline(HashingVectorizer(n_features=2**14), LinearSVC()), TEXTS, KINDS, True),
    "labels, linear": (OneVsRestClassifier(LogisticRegression()), SCALED, TAGS, True),
    "labels, outputs": (MultiOutputClassifier(LogisticRegression()), SCALED, TAGS, True),
    "labels, forest": (RandomForestClassifier(5, random_state=0), WINE, TAGS, False),
}


@pytest.mark.parametrize("case", CASES)
def test_a_view_has_the_librarys_own_predictions_and_scores(case, tmp_path):
    model, x, y, has_head = CASES[case]
    extract(model.fit(x, y), (x, y)).save(tmp_path / "view.npz")
    view, answers = View.load(tmp_path / "view.npz"), model.predict(x)
    assert (view.accuracy, view.weights is not None) == (accuracy_score(y, answers), has_head)
    if view.multilabel:
        assert view.classes == tuple(TAGS)
        np.testing.assert_array_equal(view.predictions, answers)
    else:
        assert [view.classes[at] for at in view.predictions] == list(map(str, answers))
    if hasattr(model, "predict_proba"):
        chances = np.array(model.predict_proba(x))
        expected = chances[:, :, 1].T if chances.ndim == 3 else chances
        np.testing.assert_allclose(view.probabilities, expected, atol=1e-5)
    else:
        scores = view.logits if len(view.classes) > 2 else np.diff(view.logits).ravel()
        np.testing.assert_allclose(scores, model.decision_function(x), atol=1e-5)
        assert not view.has_probabilities


def test_the_users_columns_index_and_texts_describe_the_rows():
    model = for_people(LogisticRegression()).fit(PEOPLE, RICH)
    table = PEOPLE.assign(note=[f"the note on row {at}" for at in PEOPLE.index])
    view = extract(model, (table, RICH.sort_index()), metadata=WINE[["ash"]], groups="job")
    assert view.accuracy == model.score(PEOPLE, RICH)
    assert (view.objects[0], view.texts[0]) == (str(table.index[0]), table.note.iloc[0])
    assert (list(view.columns), view.group_name) == (["job", "age", "ash"], "job")
    np.testing.assert_equal(view.columns["ash"], WINE.ash[PEOPLE.index].to_numpy())
    assert view.features[0] == "onehotencoder__job_cook"


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_a_threshold_is_on_the_scale_of_the_models_scores(model):
    model.fit(SCALED[:, :2], KINDS == 1)
    linear = hasattr(model, "predict_proba")
    scores = (
        model.predict_proba(SCALED[:, :2])[:, 1]
        if linear
        else model.decision_function(SCALED[:, :2])
    )
    view = extract(model, SCALED[:, :2], threshold=0.3)
    np.testing.assert_array_equal(view.predictions, scores >= 0.3)
    np.testing.assert_array_equal(view.decide(view.logits), scores >= 0.3)


@pytest.mark.parametrize(
    ("model", "data", "cause"),
    [
        (LinearRegression().fit(SCALED, KINDS), (SCALED, KINDS), "regression is not supported"),
        (LogisticRegression(), (SCALED, KINDS), "not fitted"),
        (LogisticRegression().fit(SCALED, KINDS), (SCALED[:, :3], KINDS), "cannot predict"),
        (LogisticRegression().fit(SCALED, KINDS), (SCALED, KINDS[:9]), "178 objects"),
        (LogisticRegression().fit(SCALED, KINDS), "wine.csv", "in memory"),
    ],
)
def test_what_is_no_classifier_of_this_data_is_refused(model, data, cause):
    with pytest.raises(BadInput, match=cause):
        extract(model, data)


def test_a_chain_of_linear_models_gives_its_predictions():
    chain = ClassifierChain(LogisticRegression()).fit(SCALED, TAGS)
    np.testing.assert_equal(extract(chain, (SCALED, TAGS)).predictions, chain.predict(SCALED))


def test_labels_may_be_a_column_with_classes_and_metadata_in_dicts():
    model, rows = LogisticRegression().fit(WINE, KINDS + 1), WINE.loc[PEOPLE.index[:50]]
    names = {3: "c", 1: "a", 2: "b"}
    given = {"labels": "kind", "classes": names, "metadata": {"own": KINDS}}
    view = extract(model, rows.assign(kind=KINDS + 1), **given)
    assert (view.classes, "kind" in view.columns) == (("a", "b", "c"), False)
    np.testing.assert_equal([view.labels, view.columns["own"]], [KINDS[rows.index].to_numpy()] * 2)


def test_analyze_takes_an_estimators_labels_from_the_named_column():
    model, table = RandomForestClassifier(2).fit(WINE, KINDS), WINE.assign(kind=KINDS)
    done = analyze(model, table, columns={"label": "kind"}, progress=False)
    assert done.result["models"][0]["accuracy"] == model.score(WINE, KINDS)


def test_a_pipeline_transforms_its_rows_once():
    x, calls = np.random.default_rng(0).normal(size=(60, 3)), []
    counted = FunctionTransformer(lambda rows: calls.append(len(rows)) or 2 * rows)
    model = make_pipeline(counted, LogisticRegression()).fit(x, x[:, 0] > 0)
    calls.clear()
    view = extract(model, x)
    assert calls == [60]
    np.testing.assert_allclose(view.probabilities, model.predict_proba(x), atol=1e-5)
