import pytest
from hypothesis import given
from hypothesis import strategies as st

from conceptviews.extraction.steps.names import name_models
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.published import Published


def source(path):
    if ":" in path:
        return Published(model=path)
    return Upload(name=path, artifact=Artifact(digest="0" * 64, size=0), folder=path[-1] == "/")


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["a/one.keras", "b/two.npz"], ["one", "two"]),
        (["runs/a/model.h5", "runs/b/model.h5", "c/x.h5"], ["a-model", "b-model", "x"]),
        (["a/best/m.h5", "b/best/m.h5"], ["a-best-m", "b-best-m"]),
        (["m.h5", "../old/M.h5"], ["m", "old-M"]),
        (["a/m.npz", "a/m.npz"], ["m", "m-2"]),
        (["saved.v1/"], ["saved.v1"]),
        (["keras:VGG16", "hf:timm/resnet18.a1_in1k"], ["VGG16", "resnet18.a1_in1k"]),
    ],
)
def test_equal_names_are_told_apart_by_their_folders(paths, names):
    assert name_models([source(path) for path in paths], [None] * len(paths)) == names


@given(st.lists(st.text() | st.sampled_from(["..", "../up", "Report.html", "a", "A"]), max_size=6))
def test_any_names_become_distinct_folders_inside_the_output(given_names):
    names = name_models([source("view.npz")] * len(given_names), given_names)
    assert len({name.casefold() for name in names} - {"report.html"}) == len(given_names)
    assert not any(name in ("", ".", "..") or {"/", "\\", "\0"} & set(name) for name in names)
