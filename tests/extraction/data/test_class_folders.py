import pytest

from conceptviews.extraction.data.inventory import list_image_files


def listed(files):
    return list_image_files(files, (), "data")[1]


@pytest.mark.parametrize(
    "splits",
    [("seg_train", "seg_test"), ("train2017", "val2017"), ("Training Images", "Test Images")],
)
def test_splits_with_longer_names_are_no_classes(splits):
    files = [f"{split}/{each}/1.png" for split in splits for each in ("cat", "dog")]
    found = listed(files)
    assert (found.labelled.classes, found.labelled.labels.tolist()) == (
        ["cat", "dog"],
        [0, 1, 0, 1],
    )


@pytest.mark.parametrize(
    "classes", [["steam train", "toy train"], ["car", "train"], ["oval", "protest"]]
)
def test_classes_with_a_splits_word_stay_classes(classes):
    assert listed([f"{each}/1.png" for each in classes]).labelled.classes == classes


@pytest.mark.parametrize(
    ("training", "test", "unlabelled"),
    [
        ("train", "test", "pred"),
        ("seg_train/seg_train", "seg_test/seg_test", "seg_pred/seg_pred"),
        ("train", "val", "test/images"),
        ("train", "holdout", "new"),
    ],
)
def test_an_unlabelled_folder_beside_the_splits_makes_no_class(training, test, unlabelled):
    files = {f"{split}/{each}/1.png": each for split in (training, test) for each in ("cat", "dog")}
    found = listed([*files, f"{unlabelled}/1.png"])
    labelled = zip(found.objects, found.labelled.labels.tolist(), strict=True)
    assert {name: found.labelled.classes[label] for name, label in labelled if label >= 0} == files
    assert found.labelled.classes == ["cat", "dog"]


def test_splits_without_class_folders_have_no_classes():
    found = listed(["train/1.png", "test/1.png", "pred/1.png"])
    assert (found.labelled.classes, found.labelled.labels.tolist()) == ([], [-1, -1, -1])


@pytest.mark.parametrize("tops", [("fold1", "fold2"), ("trn", "tst")])
def test_folders_that_may_be_splits_under_other_names_are_named(tops):
    files = [f"{top}/{each}/1.png" for top in tops for each in ("cat", "dog")]
    (notice,) = listed(files).notices
    assert f"{', '.join(tops)} are taken for classes, though each holds cat, dog" in notice.message
