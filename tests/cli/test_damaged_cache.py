"""A power cut leaves files of the cache short or empty. The next run must not notice."""

import shutil
from itertools import cycle

import pytest

from conceptviews_shared.storage.store import ROOT
from tests.support.analyses import analyze, contents, saved, small_view
from tests.support.commands import conceptviews

DAMAGES = {
    "emptied": lambda file: file.write_bytes(b""),
    "halved": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "zeroed": lambda file: file.write_bytes(bytes(file.stat().st_size)),
    "gone": lambda file: file.unlink(),
}


def stored_files(home, kinds=("artifacts", "steps")):
    return sorted(file for kind in kinds for file in (home / ROOT / kind).glob("*/*"))


@pytest.fixture
def view(tmp_path):
    return saved(tmp_path / "net.npz", small_view(classes=("a", "b", "c"), neurons=4, objects=30))


def test_each_stored_file_can_be_damaged_in_turn(view, empty_home, tmp_path):
    """The report's step is made to run again too, or most of the files would not be read."""
    analyze(tmp_path / "good", "--view", view)
    report = (tmp_path / "good" / "report.html").read_bytes()
    (stored_report,) = (file for file in stored_files(empty_home) if file.read_bytes() == report)
    for file, damage in zip(stored_files(empty_home), cycle(DAMAGES.values())):
        for each in {file, stored_report}:
            damage(each)
        analyze(tmp_path / "again", "--view", view)
        assert contents(tmp_path / "again") == contents(tmp_path / "good"), file
        shutil.rmtree(tmp_path / "again")


def test_a_cache_whose_every_artifact_is_damaged_heals(view, empty_home, tmp_path):
    analyze(tmp_path / "good", "--view", view)
    healthy = contents(empty_home / ROOT / "artifacts")
    for file, damage in zip(stored_files(empty_home, ["artifacts"]), cycle(DAMAGES.values())):
        damage(file)
    analyze(tmp_path / "again", "--view", view)
    assert contents(tmp_path / "again") == contents(tmp_path / "good")
    assert contents(empty_home / ROOT / "artifacts") == healthy


def test_a_full_disk_under_an_output_is_named(tmp_path):
    (context := tmp_path / "context.csv").write_text(",a,b\nx,1,0\ny,0,1\n")
    ran = conceptviews("lattice", context, "--svg", "/dev/full")
    assert ran.exit_code == 1
    assert ran.stderr.endswith("conceptviews: /dev/full: the disk is full; free some space\n")
