import pytest

from conceptviews_shared.views.class_names import ClassNames

NAMES = [
    "crane",
    "crane",
    "Cardigan",
    "cardigan",
    "red panda, panda",
    "giant panda, panda",
    "7",
    "_",
]


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("CRANE", [0, 1]),
        ("cardigan", [3]),
        ("Giant_Panda", [5]),
        ("panda", []),
        ("007", [6]),
        ("7.0", [6]),
        ("n02", [4]),
        ("", []),
    ],
)
def test_a_name_finds_its_classes_and_an_ambiguous_synonym_none(name, classes):
    assert ClassNames(NAMES, {4: "N02"}).find(name) == classes
