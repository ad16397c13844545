import numpy as np
import psutil
import pytest

from conceptviews_shared.files import npz
from conceptviews_shared.views import mapped, view_file
from conceptviews_shared.views.mapped import map_file, take_rows
from conceptviews_shared.views.view import View, row_blocks


@pytest.fixture
def numbered(tmp_path, monkeypatch):
    """128 MB in a file. Each row is filled with its number."""
    monkeypatch.setattr(mapped, "RESIDENT_BYTES", 2**22)
    rows = map_file(tmp_path / "rows", np.float32, (2**15, 2**10), "w+")
    for block in row_blocks(*rows.shape):
        rows[block] = np.arange(block.start, block.stop)[:, None]
    return rows


def resident(folder):
    maps = psutil.Process().memory_maps()
    return sum(each.rss for each in maps if each.path.startswith(str(folder)))


def test_a_walk_in_blocks_holds_one_block_and_loses_nothing_that_was_written(numbered, tmp_path):
    view = View.unchecked(numbered, classes=("a", "b"))
    for block in view.blocks():
        assert view.activations[block].max(axis=1).tolist() == list(range(len(view))[block])
        assert 0 < resident(tmp_path) < numbered.nbytes / 3


def test_rows_from_all_over_a_file_come_in_the_order_asked_and_leave_no_pages(numbered, tmp_path):
    rows = np.random.default_rng(0).integers(len(numbered), size=3000)
    assert take_rows(numbered, rows)[:, 7].tolist() == rows.tolist()
    assert resident(tmp_path) == 0
    assert take_rows(numbered, rows[:0]).shape == (0, 2**10)


def test_logits_of_all_rows_or_of_scattered_ones_leave_the_view_on_disk(numbered, tmp_path):
    head = {"weights": np.eye(2, 2**10, dtype=np.float32), "bias": np.float32([0, 1])}
    view, rows = View.unchecked(numbered, classes=("a", "b"), **head), np.arange(0, 2**15, 7)
    assert view.logits_of(rows)[:, 1].tolist() == (rows + 1).tolist()
    assert resident(tmp_path) == 0
    assert view.logits[:, 0].tolist() == list(range(len(view)))
    assert resident(tmp_path) < numbered.nbytes / 3


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(101, 6), (101, 6, 1, 1)])
def test_a_large_file_is_loaded_into_a_copy_on_disk(tmp_path, monkeypatch, order, shape):
    monkeypatch.setattr(view_file, "_LOADED_CELLS", 100)
    monkeypatch.setattr(view_file, "_READ_CELLS", 50)
    monkeypatch.setattr(npz, "_GATHERED_BYTES", 1000)
    values, file = np.random.default_rng(0).integers(99, size=shape), tmp_path / "view.npz"
    np.savez(file, activations=np.asarray(values, ">f8", order), weights=np.eye(6))
    view = View.load(file)
    file.write_bytes(b"")
    assert not view.activations.flags.writeable
    assert view.activations.tolist() == values.reshape(101, 6).tolist()
