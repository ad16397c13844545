import pytest

from conceptviews.extraction.data.folders import find_classes


@pytest.mark.parametrize(
    "splits",
    [("seg_train", "seg_test"), ("train2017", "val2017"), ("Training Images", "Test Images")],
)
def test_splits_with_longer_names_are_no_classes(splits):
    files = [f"{split}/{each}/1.png" for split in splits for each in ("cat", "dog")]
    found = find_classes(files, (), "data")
    assert (found.classes, found.labels) == (["cat", "dog"], [0, 1, 0, 1])


@pytest.mark.parametrize(
    "classes", [["steam train", "toy train"], ["car", "train"], ["oval", "protest"]]
)
def test_classes_with_a_splits_word_stay_classes(classes):
    assert find_classes([f"{each}/1.png" for each in classes], (), "data").classes == classes
