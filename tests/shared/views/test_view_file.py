import numpy as np

from conceptviews_shared.views.view import View, open_view
from conceptviews_shared.views.view_file import write_view


def test_a_written_view_opens_whole_here_and_in_plain_numpy(tmp_path):
    activations = np.float32([[1, 0], [0, 1], [0.4, 0.5]])
    view = View(
        activations,
        name="tiny",
        weights=np.eye(2, dtype=np.float32),
        bias=np.float32([0.2, 0]),
        classes=("cat", "dög"),
        labels=np.array([0, -1, 1]),
        objects=("a", "b", "c"),
    )
    write_view(view, path := tmp_path / "view.npz")

    opened = open_view(path)
    assert (opened.name, opened.classes, opened.objects) == ("tiny", view.classes, view.objects)
    assert opened.predictions.tolist() == [0, 1, 0]
    assert opened.accuracy == 0.5
    assert opened.activations.ctypes.data % 64 == 0
    with np.load(path) as file:
        assert file["format"] == 1
        np.testing.assert_array_equal(file["activations"], activations)
