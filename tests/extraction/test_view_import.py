import io
import zipfile

import numpy as np
import pytest

from conceptviews_shared.errors import BadInput
from conceptviews_shared.views.view_file import write_view
from tests.support.extraction import import_view

RANDOM = np.random.default_rng(0)
ACTIVATIONS = RANDOM.integers(-9, 10, (60, 5)).astype(np.float32)
WEIGHTS = RANDOM.integers(-9, 10, (3, 5)).astype(np.float32)
LABELS = (ACTIVATIONS @ WEIGHTS.T).argmax(axis=1)
CLASSES = np.array(["pear", "apple", "fig"])
CLEAN = {"activations": ACTIVATIONS, "weights": WEIGHTS, "labels": LABELS, "classes": CLASSES}


@pytest.fixture
def imported(tmp_path):
    def run(save=np.savez, **changes):
        arrays = {key: value for key, value in (CLEAN | changes).items() if value is not None}
        save(tmp_path / "view.npz", **arrays)
        return import_view(tmp_path / "view.npz")

    return run


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


@pytest.mark.parametrize(
    "changes",
    [
        {"save": np.savez_compressed},
        {"activations": ACTIVATIONS.astype(np.int8), "weights": WEIGHTS.astype(np.int64)},
        {"activations": ACTIVATIONS.astype(">f8"), "weights": WEIGHTS.astype(np.float16)},
        {"activations": np.asfortranarray(ACTIVATIONS), "weights": np.asfortranarray(WEIGHTS)},
        {"activations": ACTIVATIONS[:, :, None, None], "weights": WEIGHTS[:, :, None, None]},
        {"activations": None, "Activations": ACTIVATIONS},
        {"weights": WEIGHTS.T},
        {"labels": CLASSES[LABELS]},
        {"labels": np.char.upper(CLASSES[LABELS])},
        {"labels": CLASSES.astype("S")[LABELS], "classes": CLASSES.astype("S")},
        {"labels": LABELS.astype(float)[:, None]},
        {"labels": LABELS.astype(np.uint8)},
        {"labels": np.eye(3)[LABELS]},
        {"notes": np.array([{"never": "read"}])},
    ],
    ids=lambda changes: "+".join(changes),
)
def test_a_file_as_users_write_it_gives_the_clean_view(imported, changes):
    view = imported(**changes).view
    assert view.activations.dtype == view.weights.dtype == np.float32
    np.testing.assert_array_equal(view.activations, ACTIVATIONS)
    np.testing.assert_array_equal(view.weights, WEIGHTS)
    np.testing.assert_array_equal(view.labels, LABELS)
    assert view.classes == ("pear", "apple", "fig")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"activations": changed(ACTIVATIONS, (7, 2), np.nan)}, "object 7 hold NaN at n2"),
        ({"weights": changed(WEIGHTS, (1, 4), -np.inf)}, "class apple hold infinity at n4"),
        ({"bias": [0, 0, np.nan]}, "bias of class fig hold NaN"),
        ({"activations": ACTIVATIONS * 1e30}, "at most 1e"),
        ({"weights": None}, "no array 'weights', nor 'logits'"),
        ({"weights": WEIGHTS[:, :4]}, "must be classes × 5"),
        ({"activations": ACTIVATIONS[:0]}, "must be objects × neurons"),
        ({"activations": ACTIVATIONS.astype(str)}, "not real numbers"),
        ({"bias": np.zeros(4)}, "3 classes"),
        ({"labels": LABELS[1:]}, "60 objects"),
        ({"labels": LABELS + 1}, "from 1 to 3"),
        ({"labels": LABELS / 2}, "fractions"),
        ({"classes": CLASSES[:2]}, "2 names for 3 classes"),
        ({"classes": CLASSES.astype(object)}, "'classes' is a pickled object array"),
        ({"format": 3}, "format 3.*upgrade"),
    ],
)
def test_a_file_that_cannot_be_right_is_refused_with_its_cause(imported, changes, cause):
    with pytest.raises(BadInput, match=f"view.npz: .*{cause}"):
        imported(**changes)


def test_a_header_that_promises_terabytes_is_refused_unread(tmp_path):
    header = io.BytesIO()
    shape = {"descr": "<f4", "fortran_order": False, "shape": (10**9, 1000)}
    np.lib.format.write_array_header_1_0(header, shape)
    with zipfile.ZipFile(tmp_path / "view.npz", "w") as archive:
        archive.writestr("activations.npy", header.getvalue())
    with pytest.raises(BadInput, match="cut short"):
        import_view(tmp_path / "view.npz")


def test_transposed_weights_are_named_even_when_square(imported):
    assert "has been transposed" in imported(weights=WEIGHTS.T).notice("transposed")
    square = np.roll(np.eye(3), 1, axis=0)
    arrays = {
        "activations": ACTIVATIONS[:, :3],
        "labels": (ACTIVATIONS[:, :3] @ square.T).argmax(1),
    }
    assert "100% if they are transposed" in imported(**arrays, weights=square.T).notice(
        "transposed"
    )
    assert not imported(**arrays, weights=square).notice("transposed")


def test_zero_rows_are_named_and_a_dead_neuron_is_no_fault_of_the_input(imported):
    activations = changed(changed(ACTIVATIONS, (slice(None), 3), 0), 11, 0)
    result = imported(activations=activations, weights=changed(WEIGHTS, 2, 0))
    assert not result.notice("dead_neurons")
    assert ": 11." in result.notice("zero_rows")
    assert ": fig." in result.notice("zero_rows")


def test_one_row_of_weights_is_a_sigmoid_over_two_classes(imported):
    view = imported(weights=WEIGHTS[0], bias=3.0, labels=None, classes=None).view
    np.testing.assert_array_equal(view.weights, [-WEIGHTS[0] / 2, WEIGHTS[0] / 2])
    np.testing.assert_array_equal(view.predictions, ACTIVATIONS @ WEIGHTS[0] + 3 > 0)


def test_our_own_file_comes_back_the_same_even_with_numbers_for_names(imported, tmp_path):
    first = imported(classes=["2", "0", "1"], labels=changed(LABELS, 0, -1))
    write_view(first.view, tmp_path / "view.npz")
    assert import_view(tmp_path / "view.npz").extracted.view == first.extracted.view
    assert first.accuracy == 1


def test_of_the_reference_views_only_the_one_fed_raw_pixels_is_collapsed(reference):
    warned = {
        file.stem: bool(import_view(file).notice("collapsed"))
        for file in (reference / "views").glob("*.npz")
    }
    assert warned.pop("resnet18-raw-pixels")
    assert list(warned.values()) == [False] * 5


def test_a_misspelt_array_is_named_with_the_nearest_right_name(tmp_path):
    np.savez(tmp_path / "v.npz", activations=np.eye(2), weights=np.eye(2), label=[0, 1])
    result = import_view(tmp_path / "v.npz")
    assert result.view.labels is None
    assert "'label' is no part of a view" in result.notice("ignored_array")
    assert result.notice("ignored_array").endswith("meant to be 'labels'?")
