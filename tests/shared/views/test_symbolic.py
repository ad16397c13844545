import numpy as np
import pytest

from conceptviews_shared.errors import BadInput
from conceptviews_shared.views import symbolic
from conceptviews_shared.views.symbolic import SymbolicView, open_symbolic, write_symbolic


@pytest.mark.parametrize(
    ("scale", "levels", "row", "attributes", "count"),
    [
        ("dichotomic", 2, [1, 0], ["n0", "not n1"], 4),
        ("top-k", 2, [0, 1], ["n1"], 2),
        ("graded", 4, [2, 1], ["n0 ≥ 1", "n0 ≥ 2", "n1 ≥ 1"], 6),
    ],
)
def test_levels_become_the_attributes_of_their_scale(scale, levels, row, attributes, count):
    view = SymbolicView(scale, np.uint8([row]), np.uint8([row]), levels)
    for positive_only in (False, True):
        names = np.array(view.attribute_names(positive_only=positive_only))
        held = names[view.incidence(view.classes, positive_only=positive_only)[0]]
        assert held.tolist() == [a for a in attributes if not (positive_only and "not" in a)]
    assert view.attribute_count == len(view.attribute_names()) == count


def test_a_file_keeps_the_view_and_a_newer_one_is_refused(tmp_path, monkeypatch):
    view = SymbolicView("graded", np.uint8([[0, 5], [2, 1]]), np.uint8([[3, 4]]), 6, np.array([1]))
    write_symbolic(view, tmp_path / "symbolic.npz")
    np.testing.assert_equal(vars(open_symbolic(tmp_path / "symbolic.npz")), vars(view))
    monkeypatch.setattr(symbolic, "FORMAT", 0)
    with pytest.raises(BadInput, match="newer release"):
        open_symbolic(tmp_path / "symbolic.npz")
