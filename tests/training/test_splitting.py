from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conceptviews.extraction.data.inventory import list_image_files
from conceptviews.training.splitting import Data, divide
from conceptviews_shared.errors import BadInput


def labelled(classes, labels, objects=None, **fields):
    return Data("fruit.zip", objects, labels, classes, **fields)


def data(*paths):
    """Images whose class is the folder that they lie in."""
    names = [path.split("/")[-2] for path in paths]
    classes = sorted(set(names))
    return labelled(classes, [classes.index(name) for name in names], list(paths))


@given(
    st.lists(st.integers(2, 40), min_size=2, max_size=5), st.floats(0.01, 0.5), st.integers(0, 9)
)
def test_a_seeded_split_holds_out_one_run_of_neighbours_from_each_class(sizes, share, seed):
    paths = [
        f"c{label}/{frame:02}.png" for label, size in enumerate(sizes) for frame in range(size)
    ]
    division = divide(data(*paths), None, share, seed)
    assert sorted(division.training.objects + division.test.objects) == paths
    assert division == divide(data(*paths), None, share, seed)
    for label, size in enumerate(sizes):
        held = [f"c{label}/{frame:02}.png" in division.test.objects for frame in range(size)]
        assert sum(held) == pytest.approx(share * size, abs=1)
        assert sum(held[frame] != held[frame - 1] for frame in range(size)) == 2


@pytest.mark.parametrize(
    ("training", "test"), [("Training", "Test"), ("train", "val"), ("TRAIN_SET", "test data")]
)
def test_a_data_set_keeps_its_own_split(training, test):
    paths = [f"{training}/fig/1.png", f"{training}/kiwi/1.png", f"{test}/kiwi/2.png"]
    division = divide(data(*paths), None, 0.2, 0)
    assert (division.training.objects, division.test.objects) == (paths[:2], paths[2:])
    assert (division.held_out, division.test.labels) == ("test folder", [1])


def test_other_test_data_does_not_turn_the_test_folder_into_training_data():
    own = data("Test/fig/2.png", "Training/fig/1.png", "Training/kiwi/1.png")
    division = divide(own, data("kiwi/3.png", "plum/3.png"), 0.2, 0)
    assert division.training.objects == ["Training/fig/1.png", "Training/kiwi/1.png"]
    assert (division.test.objects, division.test.labels) == (["kiwi/3.png"], [1])
    assert "'plum'" in division.notices[0].message


def test_a_class_with_test_images_alone_is_named():
    paths = ["Test/plum/1.png", "Training/fig/1.png", "Training/kiwi/1.png"]
    with pytest.raises(BadInput, match="in 'Training' holds no image or is missing: 'plum'"):
        divide(data(*paths), None, 0.2, 0)


@pytest.mark.parametrize(
    ("training", "test", "others"),
    [
        ("seg_train", "seg_test", []),
        ("train2017", "val2017", []),
        ("Training", "Test", ["test-multiple_fruits/1.png"]),  # As in the published Fruits-360.
    ],
)
def test_splits_are_known_by_the_names_that_extraction_knows(training, test, others):
    paths = [f"{split}/{each}/1.png" for split in (training, test) for each in ("fig", "kiwi")]
    _, found = list_image_files(paths + others, (), "fruit.zip")
    division = divide(
        labelled(found.labelled.classes, found.labelled.labels, found.objects), None, 0.2, 0
    )
    assert (division.training.objects, division.test.objects) == (paths[:2], paths[2:])


def test_a_stray_folder_beside_the_splits_is_named_and_not_trained_on():
    paths = ["Test/fig/1.png", "Training/fig/1.png", "Training/kiwi/1.png", "papers/1.png"]
    _, found = list_image_files(paths, (), "fruit.zip")
    division = divide(
        labelled(found.labelled.classes, found.labelled.labels, found.objects), None, 0.2, 0
    )
    assert (division.training.objects, division.test.objects) == (paths[1:3], paths[:1])
    assert found.notices[1].message.endswith("no class folder: papers/1.png.")


@pytest.mark.parametrize(
    ("classes", "warnings"),
    [
        (["crane", "fig", "crane"], ["Classes that share a name are trained as one: 'crane'."]),
        (["-1", "0", "1"], ["The label -1 is trained as a class."]),
        (["-1", "1"], []),
    ],
)
def test_labels_that_may_mean_something_else_get_a_warning(classes, warnings):
    arrays = labelled(classes, 2 * list(range(len(classes))), numbered=True)
    notices = divide(arrays, None, 0.2, 0).notices
    assert len(notices) == len(warnings)
    assert all(map(str.startswith, (notice.message for notice in notices), warnings))


def test_a_class_may_be_called_train():
    paths = [f"{name}/{index}.png" for name in ("boat", "test", "train") for index in range(5)]
    division = divide(data(*paths), None, 0.2, 0)
    assert division.classes == ["boat", "test", "train"]
    assert Counter(division.training.labels) == {0: 4, 1: 4, 2: 4}


def test_numbered_classes_keep_their_numbers_as_outputs():
    paths = [f"{label}/{index}.png" for label in range(11) for index in range(2)]
    assert divide(data(*paths), None, 0.2, 0).classes == [str(label) for label in range(11)]


def test_data_that_leaves_nothing_to_test_on_is_refused():
    singles = data("fig/1.png", "kiwi/1.png")
    with pytest.raises(BadInput, match="each class has one example"):
        divide(singles, None, 0.2, 0)
    with pytest.raises(BadInput, match="none of its test examples is of a training class"):
        divide(singles, data("plum/1.png"), 0.2, 0)
