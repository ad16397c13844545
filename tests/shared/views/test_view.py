import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from conceptviews import BadInput, View

ROWS = [[2, 0, 1], [0, 1, 0], [1, 3, 0], [3, 1, 1]]
WEIGHTS, BIAS = [[1, 0, 0], [0, 1, 0]], [0, 1.5]
LOGITS = [[2, 1.5], [0, 2.5], [1, 4.5], [3, 2.5]]
HEAD = {"activations": ROWS, "weights": WEIGHTS, "bias": BIAS}
HEADLESS = {"activations": ROWS, "logits": LOGITS}
TABLE = pd.DataFrame(
    {
        "größe": [1.5, np.nan, 3, 4],
        "場所": ["東京", None, "Zürich", "=1+1"],
        "count": pd.array([1, None, 3, 4], "Int64"),
        "indoors": [True, False, True, False],
        "camera": pd.Categorical(["a", "b", None, "a"]),
        "taken": pd.to_datetime(["2024-01-01", None, "2024-03-01", "2024-04-01"]),
    },
).set_axis([9, 3, 7, 1])

pytestmark = pytest.mark.filterwarnings("error")


def loaded(tmp_path, **arrays):
    with warnings.catch_warnings(action="ignore"):
        np.savez(tmp_path / "net.npz", **arrays)
    return View.load(tmp_path / "net.npz")


@pytest.mark.parametrize("arrays", [HEAD, HEADLESS])
def test_a_head_and_stored_logits_give_the_same_answers(arrays):
    view = View(**arrays, labels=["cat", "dog", "cat", "cat"], classes=["cat", "dog"])
    assert view.logits.tolist() == LOGITS
    assert (view.predictions.tolist(), view.accuracy) == ([0, 1, 1, 0], 0.75)
    assert (len(view), view.features, view.metadata) == (4, ("n0", "n1", "n2"), None)


def test_a_view_with_no_name_is_called_after_its_file(tmp_path):
    View(**HEAD).save(tmp_path / "epoch-3.npz")
    assert View.load(tmp_path / "epoch-3.npz").name == "epoch-3"


def test_the_head_wins_over_logits(tmp_path):
    both = HEAD | {"logits": -np.array(LOGITS)}
    assert View(**both).logits.tolist() == loaded(tmp_path, **both).logits.tolist() == LOGITS


@pytest.mark.parametrize("shape", [(4,), (4, 1)])
def test_one_logit_is_the_log_odds_of_the_second_class(shape):
    view = View(ROWS, logits=np.reshape([-2, 0.5, 3, -1], shape))
    assert (view.logits[:, 1] - view.logits[:, 0]).tolist() == [-2, 0.5, 3, -1]


def test_unlabelled_objects_do_not_count_towards_accuracy():
    assert View(**HEAD, labels=[0, -1, 0, -1]).accuracy == 0.5
    assert View(**HEAD, labels=[-1] * 4).accuracy is None


def test_pandas_gives_the_values_and_the_names_of_the_features():
    table = pd.DataFrame(ROWS, columns=["âge", "b", "c"]).convert_dtypes()
    labels = pd.Series(["dog", "dog", "cat", "cat"], [5, 6, 7, 8], "category")
    view = View(table, logits=pd.DataFrame(LOGITS), labels=labels, classes=pd.Index(["cat", "dog"]))
    assert (view.activations.tolist(), view.features) == (ROWS, ("âge", "b", "c"))
    assert view.labels.tolist() == [1, 1, 0, 0]
    assert View(pd.DataFrame(ROWS), WEIGHTS).features == ("n0", "n1", "n2")


def test_tensors_may_need_gradients_and_have_a_type_that_numpy_lacks():
    with warnings.catch_warnings(action="ignore"):
        import torch

    weights = torch.nn.Parameter(torch.tensor(WEIGHTS, dtype=torch.float64))
    rows, names = torch.tensor(ROWS, dtype=torch.bfloat16), torch.arange(10, 14)
    view = View(rows, weights, torch.tensor(BIAS), labels=torch.tensor([0, 1, 1, 1]), objects=names)
    assert (view.logits.tolist(), view.accuracy) == (LOGITS, 0.75)
    assert view.objects == ("10", "11", "12", "13")


def test_names_may_be_paths_numbers_or_bytes_from_any_iterable():
    paths = (Path("cats", f"{number}.png") for number in range(4))
    view = View(**HEAD, objects=paths, features=range(3), classes=np.array([b"cat", b"dog"]))
    assert view.objects[3] == "cats/3.png"
    assert (view.features, view.classes) == (("0", "1", "2"), ("cat", "dog"))


def test_metadata_goes_by_position_and_keeps_what_is_missing():
    table = View(**HEAD, metadata=TABLE).metadata
    assert list(table.columns) == list(TABLE.columns)
    assert table["場所"].tolist() == ["東京", "", "Zürich", "=1+1"]
    assert table["camera"].tolist() == ["a", "b", "", "a"]
    assert table["indoors"].tolist() == [True, False, True, False]
    np.testing.assert_equal(table["count"].to_numpy(), [1, np.nan, 3, 4])
    assert table["taken"].dt.month.fillna(0).tolist() == [1, 0, 3, 4]


@pytest.mark.parametrize("arrays", [HEAD, HEADLESS])
def test_a_view_comes_back_whole_from_its_file_and_from_a_pickle(arrays, tmp_path):
    names = {"classes": ["猫", "犬"], "objects": list("abcd"), "features": ["é", "x y", "z"]}
    view = View(**arrays, **names, labels=[0, -1, 1, 1], metadata=TABLE, name="réseau")
    view.save(tmp_path / "any name")
    assert [file.name for file in tmp_path.iterdir()] == ["any name"]
    for copy in (View.load(tmp_path / "any name"), pickle.loads(pickle.dumps(view))):
        for field in ("activations", "weights", "bias", "logits", "labels", "name", *names):
            np.testing.assert_equal(getattr(copy, field), getattr(view, field))
        pd.testing.assert_frame_equal(copy.metadata, view.metadata)


def test_metadata_is_read_from_a_structured_array(tmp_path):
    table = np.rec.fromarrays([[b"a", b"b", b"", b"a"], [1, 2, 3, 4]], names=["caméra", "光"])
    view = loaded(tmp_path, **HEADLESS, metadata=table)
    assert view.metadata.to_dict("list") == {"caméra": ["a", "b", "", "a"], "光": [1, 2, 3, 4]}
    assert view.name == "net"


@pytest.mark.parametrize(
    ("key", "array"),
    [
        ("features", np.ones((4, 7))),
        ("features", np.array([0.5, 0.2, 0.1])),
        ("features", np.array([7, 8, 9])),
        ("features", np.array(["a", "b"])),
        ("features", np.array(["a", "a", "b"])),
        ("metadata", np.array('{"epoch": 3}')),
        ("metadata", np.array({"epoch": 3})),
        ("metadata", np.ones((4, 2))),
        ("metadata", np.zeros(3, [("epoch", int)])),
        ("metadata", np.zeros((), [("epoch", int)])),
        ("metadata", np.zeros(4, [("box", int, 4)])),
        ("logits", np.ones((9, 9))),
        ("logits", np.array([None])),
        ("embeddings", np.ones(3)),
    ],
)
def test_a_file_that_was_valid_before_these_arrays_draws_only_a_warning(key, array, tmp_path):
    with pytest.warns(UserWarning, match=key):
        view = loaded(tmp_path, **HEAD, **{key: array})
    assert view.logits.tolist() == LOGITS
    assert (view.features, view.metadata) == (("n0", "n1", "n2"), None)


@pytest.mark.parametrize("rows", [[1, 3], [False, True, False, True], np.array([1, -1])])
def test_take_keeps_all_that_belongs_to_an_object_together(rows):
    view = View(**HEADLESS, labels=[0, 1, 0, -1], objects=list("abcd"), metadata=TABLE).take(rows)
    assert (view.activations.tolist(), view.logits.tolist()) == (ROWS[1::2], LOGITS[1::2])
    assert (view.labels.tolist(), view.objects) == ([1, -1], ("b", "d"))
    assert view.metadata["camera"].tolist() == ["b", "a"]


@pytest.mark.parametrize("rows", [[], [False] * 4])
def test_a_selection_may_be_empty(rows):
    view = View(**HEAD, labels=[0, 1, 1, 0]).take(rows)
    assert (len(view), view.predictions.tolist(), view.accuracy) == (0, [], None)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"logits": None}, "no array 'weights', nor 'logits'"),
        ({"logits": LOGITS[:3]}, r"'logits' has shape \(3, 2\), not 4 × classes"),
        ({"logits": [*LOGITS[:3], [0, -np.inf]]}, "logits of object 3 hold infinity"),
        ({"weights": [[1, 2]] * 2}, "must be classes × 3"),
        ({"activations": None, "weights": WEIGHTS}, "activations"),
        ({"activations": [1, 2, 3, 4]}, "must be objects × neurons"),
        ({"activations": [[1], [2, 3]]}, "not an array"),
        ({"activations": pd.DataFrame({"a": [1, 2, None, 4]})}, "object 2 hold NaN"),
        ({"activations": TABLE[["größe", "場所"]]}, "not real numbers"),
        ({"labels": [0, 1, 2, 1]}, "run from 0 to 2"),
        ({"classes": ["cat"]}, "1 names for 2 classes"),
        ({"classes": {0: "cat", 1: "dog"}}, "a list of names in their order, not a dict"),
        ({"classes": {"cat", "dog"}}, "not a set"),
        ({"classes": 2}, "a list of names"),
        ({"features": ["a", "b", "a"]}, "names several a"),
        ({"metadata": {"a": [1, 2]}}, "2 rows for 4 objects"),
        ({"metadata": {"a": [1, 2], "b": [1]}}, "not a table"),
        ({"metadata": np.ones((4, 2))}, "a name of its own for each column"),
    ],
)
def test_bad_input_names_its_cause(changes, cause):
    with pytest.raises(BadInput, match=cause):
        View(**HEADLESS | changes)


def test_a_missing_or_foreign_file_is_bad_input(tmp_path):
    with pytest.raises(BadInput, match="no such file"):
        View.load(tmp_path / "net.npz")
    (tmp_path / "net.npz").write_text("a,b\n1,2\n")
    with pytest.raises(BadInput, match=r"a view file is an \.npz file"):
        View.load(tmp_path / "net.npz")


FRAME = pd.DataFrame({"a": [1.0, 2, 3, 4], "y": [0, 1, 1, 0], "site": list("wxyz")}, [7, 5, 3, 1])


def test_rows_from_pandas_are_paired_by_their_index():
    part, scores = FRAME.iloc[[2, 0, 1]], [5, -5, 5]
    view = View(part[["a"]], logits=scores, labels=FRAME.y, metadata={"site": FRAME.site})
    assert (view.accuracy, view.metadata.site.tolist()) == (1, ["y", "w", "x"])
    named = View(logits=scores, objects=list("ywx"), metadata=FRAME.set_index("site"))
    assert named.metadata.a.tolist() == [3, 1, 2]
    with pytest.raises(BadInput, match="different pandas indexes"):
        View(part[["a"]], logits=scores, labels=FRAME.y.iloc[1:])


def test_pairing_with_an_index_that_may_only_count_is_announced():
    table = FRAME.reset_index(drop=True)
    with pytest.warns(UserWarning, match="paired by their pandas indexes"):
        view = View(predictions=table.y.iloc[::-1], metadata=table)
    assert view.metadata.site.tolist() == list("zyxw")


def test_columns_from_pandas_are_paired_by_their_names():
    rows = pd.DataFrame(ROWS, list("pqrs"), list("abc"))
    weights = pd.DataFrame(WEIGHTS, ["dog", "cat"], list("abc"))[list("cab")]
    labels = pd.get_dummies(["dog", "cat", "cat", "dog"])
    view = View(rows, weights, pd.Series({"cat": 1.5, "dog": 0}), labels=labels)
    assert (view.classes, view.objects) == (("dog", "cat"), tuple("pqrs"))
    assert (view.logits.tolist(), view.accuracy) == (LOGITS, 1)


@pytest.mark.parametrize(
    "labels",
    [
        ["cat", None, "dog", "dog"],
        ["cat", np.nan, "dog", "dog"],
        pd.Series(["cat", None, "dog", "dog"], dtype="category"),
        pd.Series([0, None, 1, 1], dtype="Int64"),
        [0, np.nan, 1, 1],
    ],
)
def test_a_missing_label_is_no_label(labels):
    assert View(**HEAD, labels=labels, classes=["cat", "dog"]).labels.tolist() == [0, -1, 1, 1]


@pytest.mark.parametrize("kind", ["Float32", "float64[pyarrow]"])
def test_nullable_and_arrow_columns_are_numbers(kind):
    rows = np.float32([[0.5, 1], [2, -3], [0, 4]])
    labels = pd.Series([1, 0, None], dtype=kind)
    view = View(pd.DataFrame(rows).astype(kind), np.eye(2), labels=labels)
    assert np.array_equal(view.activations, rows)
    assert view.labels.tolist() == [1, 0, -1]


def test_minus_one_is_a_class_where_the_classes_say_so(tmp_path):
    View(**HEAD, labels=[-1, 1, -1, -1], classes=[-1, 1]).save(tmp_path / "view.npz")
    assert View.load(tmp_path / "view.npz").labels.tolist() == [0, 1, 0, 0]
    gap = View(**HEAD, labels=[-1, 1, np.nan, -1], classes=[-1, 1])
    assert gap.labels.tolist() == [0, 1, -1, 0]
    with pytest.warns(UserWarning, match="-1 is read as no label"):
        View(**HEAD, labels=[-1, 1, -1, -1])
