from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from conceptviews import BadInput, View

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
SCORE = RNG.random(60).round(3)
SPAM = RNG.random(60) < SCORE
TABLE = pd.DataFrame(
    {
        "id": [f"m{at}" for at in range(60)],
        "site": ["north", "south", None] * 20,
        "age": [30.5, None, 41] * 20,
        "label": np.where(SPAM, "spam", "ham"),
        "score": SCORE,
    }
)
THREE = pd.DataFrame(RNG.dirichlet([1, 1, 1], 60), columns=["owl", "cat", "dog"])
ANIMALS = RNG.choice(["cat", "dog", "owl"], 60)
TAGS = ["anger", "joy", "love"]
HAS, CHANCES = RNG.random((60, 3)) < 0.4, RNG.random((60, 3))
LISTS = [[tag for tag, has in zip(TAGS, row, strict=True) if has] for row in HAS]


def predicted(view):
    return [view.classes[at] for at in view.predictions]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.csv", lambda path: TABLE.to_csv(path)),
        ("t.csv", lambda path: TABLE.to_csv(path, sep=";", decimal=",", index=False)),
        ("t.tsv", lambda path: TABLE.rename(columns=str.upper).to_csv(path, sep="\t", index=False)),
        ("t.xlsx", lambda path: TABLE.to_excel(path, index=False, startrow=2)),
        ("t.parquet", lambda path: TABLE.set_index("id").rename_axis(None).to_parquet(path)),
        ("t.jsonl", lambda path: TABLE.to_json(path, orient="records", lines=True)),
    ],
)
def test_a_table_gives_one_view_however_it_was_saved(tmp_path, name, write):
    write(tmp_path / name)
    for view in (View.from_table(tmp_path / name), View.from_table(TABLE)):
        assert (view.classes, view.objects) == (("ham", "spam"), tuple(TABLE.id))
        assert view.accuracy == metrics.accuracy_score(SPAM, SCORE >= 0.5)
        np.testing.assert_allclose(view.probabilities[:, 1], SCORE, atol=1e-6)
        site, age = view.columns.values()
        assert site.tolist() == ["north", "south", ""] * 20
        np.testing.assert_equal(age, TABLE.age.to_numpy())


def test_the_options_name_the_positive_class_the_threshold_the_groups_and_the_texts():
    table = TABLE.assign(score=1 - SCORE, body=TABLE.id + " hello").rename(columns={"label": "is"})
    options = {"positive": "Ham", "threshold": 0.3, "group": "site", "ignore": ["age"]}
    view = View.from_table(table, label="is", **options)
    assert predicted(view) == np.where(table.score >= 0.3, "ham", "spam").tolist()
    assert (view.group_name, len(set(view.groups)), list(view.columns)) == ("site", 22, ["site"])
    assert view.take([7]).texts.tolist() == ["m7 hello"]


def test_a_score_on_another_scale_needs_a_threshold():
    table = TABLE.assign(score=(SCORE * 10).astype(int))
    np.testing.assert_equal(View.from_table(table, threshold=5).predictions, table.score >= 5)
    with pytest.raises(BadInput, match="threshold"):
        View.from_table(table)


@pytest.mark.parametrize("title", ["{}", "p_{}", "{} Probability", "score({})"])
@pytest.mark.parametrize("labels", [ANIMALS, np.where(ANIMALS == "owl", "cat", ANIMALS)])
def test_columns_named_after_the_classes_are_their_scores_in_any_order(title, labels):
    view = View.from_table(THREE.rename(columns=title.format).assign(label=labels))
    assert (predicted(view), view.columns) == (THREE.idxmax(axis=1).tolist(), None)
    np.testing.assert_allclose(view.probabilities, THREE[list(view.classes)], atol=1e-6)


@pytest.mark.parametrize("score", [SCORE, 1 - SCORE, np.maximum(SCORE, 1 - SCORE)])
def test_the_predictions_show_whose_score_a_column_is(score):
    with nullcontext() if score is SCORE else pytest.warns(UserWarning, match="is read as"):
        view = View.from_table(TABLE.assign(score=score, pred=np.where(SCORE > 0.5, "SPAM", "ham")))
    np.testing.assert_allclose(view.probabilities[:, 1], SCORE, atol=1e-6)


def test_the_title_of_a_lone_score_shows_its_class():
    view = View.from_table(TABLE.drop(columns="score").assign(p_ham=1 - SCORE))
    assert view.accuracy == View.from_table(TABLE).accuracy


def test_yes_and_no_may_be_spelled_otherwise_in_the_predictions():
    view = View.from_table({"label": ["yes", "no", "no", None], "pred": [True, False, True, True]})
    assert (view.classes, view.accuracy) == (("no", "yes"), 2 / 3)


def test_rows_without_an_answer_are_left_out_and_named():
    with pytest.warns(UserWarning, match="no prediction: 2"):
        view = View.from_table({"label": [0, 1, 1], "score": [0.2, None, 0.3]})
    assert (view.objects, view.accuracy) == (("0", "2"), 0.5)


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (TABLE.assign(label=SCORE), {}, "Regression is not supported"),
        (TABLE.assign(label=None), {}, "'label', is empty"),
        (TABLE.assign(label=-1), {}, "no row has a label, only -1"),
        (TABLE.drop(columns="label"), {}, "--label-column"),
        (TABLE.drop(columns="score"), {}, "--prediction-column or --score-column"),
        (TABLE.assign(pred=SPAM * 1), {}, "must name the classes in the same way"),
        (TABLE.assign(label=ANIMALS), {}, "need a column of scores each"),
        (TABLE.assign(score=[0.5] * 59 + ["high"]), {}, "line 60: 'score' must be a number"),
        (TABLE.assign(probability=0.5), {}, "several columns may hold the scores"),
        (TABLE.assign(true_label="ham"), {}, "several columns may hold the labels"),
        (TABLE, {"positive": "eggs"}, "neither 'ham' nor 'spam'"),
        (TABLE, {"group": "patient"}, "--group-column"),
        (TABLE, {"threshold": 5}, "between 0 and 1"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(table, options, cause):
    with pytest.raises(BadInput, match=cause):
        View.from_table(table, **options)


def multilabel_views():
    scores = pd.DataFrame(CHANCES, columns=TAGS)
    flags = pd.DataFrame(HAS * 1, columns=TAGS)
    yield View(probabilities=CHANCES, labels=HAS, classes=TAGS)
    yield View(probabilities=[np.c_[1 - p, p] for p in CHANCES.T], labels=LISTS, classes=TAGS)
    yield View(logits=np.log(scores / (1 - scores)), labels=flags[TAGS[::-1]])
    yield View(np.log(CHANCES / (1 - CHANCES)), np.eye(3), labels=pd.Series(LISTS), classes=TAGS)
    for labels in (LISTS, [*map(";".join, LISTS)], [*map(", ".join, LISTS)], [*map(str, LISTS)]):
        yield View.from_table(scores.assign(labels=labels))
    yield View.from_table(scores.assign(labels=[*map(" ".join, LISTS)]))
    yield View.from_table(flags.join(scores.add_prefix("score_")))
    yield View.from_table(flags.join((scores >= 0.5).add_suffix("_pred")))
    guesses = [";".join(scores.columns[row]) for row in CHANCES >= 0.5]
    yield View.from_table({"label": LISTS, "prediction": guesses})


def test_several_labels_a_row_make_a_two_class_view_for_each_label(tmp_path):
    for made in multilabel_views():
        made.save(tmp_path / "view.npz")
        view = View.load(tmp_path / "view.npz")
        assert (view.multilabel, list(view.classes), view.columns) == (True, TAGS, None)
        assert view.accuracy == metrics.accuracy_score(HAS, CHANCES >= 0.5)
        for at, each in enumerate(view.per_label()):
            assert each.classes == (f"not {TAGS[at]}", TAGS[at])
            assert each.accuracy == metrics.accuracy_score(HAS[:, at], CHANCES[:, at] >= 0.5)
            if each.has_scores:
                np.testing.assert_allclose(each.probabilities[:, 1], CHANCES[:, at], atol=1e-5)


@pytest.mark.parametrize(
    "names", [["tench, Tinca tinca", "hen", "shark, white"], ["(0, 5]", "(5, 9]"]]
)
def test_a_comma_in_the_name_of_a_class_makes_no_list(names):
    assert View.from_table({"label": names, "pred": names}).classes == tuple(sorted(names))


def test_a_row_with_none_of_the_labels_shows_that_they_are_no_classes():
    flags = {"a": [1, 0, 0], "b": [0, 0, 1], "a_score": [9, 1, 2], "b_score": [8, 2, 9]}
    with pytest.warns(UserWarning, match="none of the classes, so"):
        view = View.from_table(flags, threshold=5)
    assert view.predictions.tolist() == [[1, 1], [0, 0], [0, 1]]
    assert view.accuracy == 2 / 3


@pytest.mark.parametrize("title", ["{}", "p_{}"])
@pytest.mark.parametrize("names", [["-1", "0", "1"], ["A", "A-", "B"], ["A", "a", "b"]])
def test_classes_that_differ_only_in_a_sign_or_as_letters_keep_their_own_scores(title, names):
    scores, labels = THREE.set_axis(names, axis=1), names * 20
    best = scores.idxmax(axis=1).tolist()
    assert predicted(View.from_table(scores.rename(columns=title.format).assign(y=labels))) == best
    view = View.from_table({"label": labels, "pred": best})
    assert view.accuracy == metrics.accuracy_score(labels, best)


def test_a_category_is_not_taken_for_the_labels():
    table = TABLE.rename(columns={"label": "y_true"}).assign(category=["a", "b"] * 30)
    assert View.from_table(table).classes == ("ham", "spam")


@pytest.mark.parametrize("answers", [{"score": SCORE}, {"pred": (SCORE >= 0.5) * 1}])
@pytest.mark.parametrize("title", ["{}", "score{}"])
def test_numbered_features_are_not_taken_for_scores(answers, title):
    features = pd.DataFrame(CHANCES * 10).rename(columns=title.format)
    view = View.from_table(features.assign(label=SPAM * 1, **answers))
    assert (view.classes, list(view.columns)) == (("0", "1"), list(features))
    assert view.accuracy == metrics.accuracy_score(SPAM, SCORE >= 0.5)


def test_scores_of_the_class_that_sorts_first_need_that_class_named():
    table = {"label": np.where(SCORE > 0.6, "fraud", "legit"), "score": SCORE}
    with pytest.raises(BadInput, match=r"higher for 'fraud'.*--positive"):
        View.from_table(table)
    assert View.from_table(table, positive="fraud", threshold=0.6001).accuracy == 1


def test_a_float32_score_that_equals_the_threshold_is_positive():
    table = {"label": [0, 1], "score": np.float32([0.6, 0.7])}
    assert View.from_table(table, threshold=0.7).accuracy == 1


def test_the_label_na_is_a_class_only_if_the_model_knows_it():
    with pytest.warns(UserWarning, match="no label: NA"):
        assert (
            View.from_table({"label": ["EU", "NA", "AS"], "pred": ["EU", "EU", "AS"]}).accuracy == 1
        )
    assert View.from_table({"label": ["EU", "NA"], "pred": ["NA", "NA"]}).accuracy == 0.5


@pytest.mark.parametrize(
    "cell",
    [np.flatnonzero, lambda row: row * 1.0, lambda row: (row * 1).tolist()]
    + [lambda row, kind=kind: kind(np.array(TAGS)[row].tolist()) for kind in (tuple, set)],
)
def test_lists_of_labels_are_read_as_pandas_saves_them(tmp_path, cell):
    table = pd.DataFrame({"label": [*map(cell, HAS)], "pred": [*map(cell, CHANCES >= 0.5)]})
    table.to_csv(tmp_path / "t.csv")
    for view in (View.from_table(table), View.from_table(tmp_path / "t.csv")):
        np.testing.assert_equal((view.labels, view.predictions), (HAS, CHANCES >= 0.5))


def test_columns_of_predictions_go_with_those_of_the_labels_in_order():
    table = pd.DataFrame(np.c_[HAS, CHANCES >= 0.5], columns=[*TAGS, *"abc"])
    view = View.from_table(table, label=TAGS, prediction=list("abc"))
    np.testing.assert_equal(view.predictions, CHANCES >= 0.5)


@pytest.mark.parametrize(
    ("labels", "guesses", "accuracy"),
    [("01 1 2", "1 1 2", 2 / 3), ("01 1 2", "01 01 2", 2 / 3), ("01 02 02", "1 2 1", 2 / 3)],
)
def test_codes_stay_apart_where_a_column_holds_both_01_and_1(labels, guesses, accuracy):
    assert View.from_table({"label": labels.split(), "pred": guesses.split()}).accuracy == accuracy


@pytest.mark.parametrize("between", [";", " "])
def test_a_row_with_no_label_and_none_predicted_counts(tmp_path, between):
    table = pd.DataFrame({"label": [*HAS], "pred": [*(CHANCES >= 0.5)]})
    table.map(lambda row: between.join(np.array(TAGS)[row])).to_csv(
        path := tmp_path / "t.csv", index=False
    )
    assert "\n,\n" in path.read_text()
    view = View.from_table(path)
    np.testing.assert_equal((view.labels, view.predictions), (HAS, CHANCES >= 0.5))
    path.write_text(path.read_text() + ",\n" * 50)
    with pytest.raises(BadInput, match="rows are empty"):
        View.from_table(path)


def test_a_space_in_the_name_of_a_class_makes_no_list():
    names = ["bad", "good", "very bad", "very good"]
    assert View.from_table({"label": names, "pred": names}).classes == tuple(names)
    names = ["east", "north", "north east"]
    assert not View.from_table(THREE.set_axis(names, axis=1).assign(label=names * 20)).multilabel
    with pytest.raises(BadInput, match="'north_east' or as 'north;east'"):
        View.from_table({"label": names, "pred": names})


@pytest.mark.parametrize("answers", [{"pred": [0, 1, 1]}, {"score": [0.1, 0.9, 0.8]}])
def test_the_label_minus_one_is_no_label_beside_the_models_classes(answers):
    with pytest.warns(UserWarning, match="no label: -1"):
        view = View.from_table({"label": [0, 1, -1], **answers})
    assert (view.classes, view.accuracy) == (("0", "1"), 1)
    assert View.from_table({"label": [-1, 1, -1], "score": [0.1, 0.9, 0.8]}).accuracy == 2 / 3
    with pytest.warns(UserWarning, match="no label: -1|never a label: 1"):
        assert View.from_table({"label": [-1, 0, 0], "pred": [0, 0, 1]}).accuracy == 0.5


@pytest.mark.parametrize("names", [[2, 0, 1], [1, 2, 3]])
def test_numbers_that_name_the_columns_of_scores_are_the_labels_too(names):
    scores = THREE.set_axis(names, axis=1)
    scores = scores[scores.idxmax(axis=1) < 3]
    for labels in (scores.idxmax(axis=1), np.eye(3)[scores.to_numpy().argmax(axis=1)]):
        assert View(probabilities=scores, labels=labels).accuracy == 1


@pytest.mark.parametrize("odd", ["null", "Infinity", "NaN", "3", "9" * 400])
def test_numbers_in_json_mean_what_they_do_in_a_spreadsheet(tmp_path, odd):
    rows = [(at % 2, [0, 0.25, 1][at % 3], f"{at}.5" if at else odd, at % 4) for at in range(12)]
    line = '{{"label": {}, "Score": {}, "size": {}, "code": {}.0}}'.format
    (tmp_path / "t.jsonl").write_text("\n".join(line(*row) for row in rows))
    pd.DataFrame(rows, columns=["label", "Score", "size", "code"]).to_csv(tmp_path / "t.csv")
    ours, theirs = (View.from_table(tmp_path / name) for name in ("t.jsonl", "t.csv"))
    assert np.array_equal(ours.predictions, theirs.predictions)
    pd.testing.assert_frame_equal(ours.metadata, theirs.metadata)


def test_a_spreadsheets_errors_are_gaps_among_words_too(tmp_path):
    table = pd.DataFrame({"label": ["cat", "dog"] * 3, "site": ["#1!", "b", "#REF!"] * 2})
    table["prediction"] = ["cat", "#VALUE!", "cat", "dog", "#N/A", "cat"]
    table.to_csv(file := tmp_path / "table.csv", index=False)
    with pytest.warns(UserWarning, match="no prediction: 3.* 6"):
        view = View.from_table(file)
    assert view.metadata["site"].tolist() == ["#1!", "", "#1!", ""]
    assert (view.classes, view.accuracy) == (("cat", "dog"), 0.75)


def test_one_row_for_each_of_many_numbered_classes_is_no_regression():
    labels = np.arange(1000)
    table = pd.DataFrame({"label": labels, "prediction": np.where(labels % 4, labels, 7)})
    assert View.from_table(table).accuracy == 0.75
    scores = pd.DataFrame(np.eye(300)[:200] * 0.7 + 0.001).add_prefix("p_")
    assert View.from_table(scores.assign(label=labels[:200])).accuracy == 1
    with pytest.raises(BadInput, match="Regression is not supported"):
        View.from_table(table.assign(prediction=labels + labels % 20))


def test_a_column_of_lists_of_scores_is_refused_with_advice_that_works():
    table = pd.DataFrame({"label": ANIMALS, "pred": ANIMALS, "proba": THREE.to_numpy().tolist()})
    with pytest.raises(BadInput, match=r"'proba' holds lists.*'p_cat'"):
        View.from_table(table)
    assert View.from_table(table, ignore="proba").accuracy == 1
    assert View.from_table(table.drop(columns="proba").join(THREE.add_prefix("p_"))).has_scores


OWN_CHANCES = {"a_score": [0.9, 0.2, 0.1, 0.3, 0.4], "b_score": [0.4, 0.7, 0.2, 0.1, 0.6]}


@pytest.mark.parametrize(
    "answers",
    [
        {"prediction": ["a", "b", "", "", "a;b"]},
        OWN_CHANCES,
        OWN_CHANCES | {"prediction": ["a", "b", "", "", "b"]},
    ],
)
def test_an_empty_label_is_none_where_only_the_answers_show_several_labels(answers):
    table = pd.DataFrame({"label": ["a", "b", "", "", ""], **answers})
    is_open = "a_score" in answers
    with pytest.warns(UserWarning, match="none of the classes, so") if is_open else nullcontext():
        view = View.from_table(pd.concat([table] * 40, ignore_index=True).assign(id=range(200)))
    assert (view.multilabel, view.accuracy) == (True, 0.8)


def test_an_empty_label_is_unknown_where_the_model_chooses_one():
    scores = {"a_score": [0.9, 0.2, 0.8, 0.3], "b_score": [0.2, 0.7, 0.1, 0.9]}
    assert View.from_table({"label": ["a", "b", "", ""], **scores}).labels.tolist() == [
        0,
        1,
        -1,
        -1,
    ]
    flags = {"a": [1, 0, None, None], "b": [0, 1, None, None], **scores}
    assert View.from_table(flags, label=["a", "b"]).labels.tolist() == [0, 1, -1, -1]


def test_lists_of_numbered_labels_may_begin_far_down():
    cells = ["0", "1", "2"] * 100 + ["0;2"]
    view = View.from_table({"label": cells, "prediction": cells})
    assert (view.multilabel, view.classes, view.accuracy) == (True, ("0", "1", "2"), 1)


@pytest.mark.parametrize(
    "answers", [{"p_a": [0.9, 0.2, 0.6], "p_b": [0.1, 0.8, 0.4]}, {"prediction": [*"aba"]}]
)
def test_a_row_of_zeros_is_unlabelled_where_the_model_always_chooses_one(answers):
    view = View.from_table({"a": [1, 0, 0], "b": [0, 1, 0], **answers}, label=["a", "b"])
    assert view.labels.tolist() == [0, 1, -1]


def test_an_empty_cell_among_zeros_and_ones_is_unknown():
    flags = {"a": [1, None, 0], "b": [1, 1, None], "c": [None, 1, None]}
    scores = {f"{label}_score": [0.9, 0.8, 0.1] for label in flags}
    view = View.from_table(flags | scores, label=list(flags))
    assert view.labels.tolist() == [[1, 1, 0], [-1, 1, 1], [0, 0, 0]]


@pytest.mark.parametrize("scale", ["logits", "sigmoids"])
@pytest.mark.parametrize("blank", ["at random", "the least sure"])
def test_a_few_missing_labels_leave_a_classifier_as_it_is(scale, blank):
    for seed in range(20):
        random = np.random.default_rng(seed)
        labels = random.integers(2, size=300)
        logits = np.eye(2)[labels] + random.normal(-1, 1, size=(300, 2))
        lacking = random.permutation(300)[:30] if blank == "at random" else logits.max(1).argmin()
        cells = np.array(["no", "yes"])[labels]
        cells[lacking] = ""
        no, yes = (logits if scale == "logits" else 1 / (1 + np.exp(-logits))).T
        view = View.from_table({"label": cells, "no_score": no, "yes_score": yes}, threshold=0.3)
        assert not view.multilabel


def test_a_warning_says_how_rows_of_zeros_were_read():
    flags = {"a": [1, 0, 0] * 50, "b": [0, 1, 0] * 50, "b_score": [-3, 3, -3] * 50}
    for of_zeros, reading in [(-3, "none of the classes, so"), (3, "count as not labelled")]:
        with pytest.warns(UserWarning, match=f"Rows without a label: 50. .*{reading}"):
            view = View.from_table(flags | {"a_score": [3, -3, of_zeros] * 50}, label=["a", "b"])
        assert (view.multilabel, view.accuracy) == (of_zeros < 0, 1)
