import os
import zipfile

import pytest

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.folders import pack_folder


@pytest.fixture
def folder(tmp_path):
    clutter = ["cats/.DS_Store", "__MACOSX/a.png", "out/report.html", "out/result.json"]
    for name in ["cats/a.png", *clutter]:
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_text(name)
    (tmp_path / "data" / "dogs").mkdir()
    return tmp_path / "data"


def test_packing_keeps_empty_folders_and_drops_clutter_reports_and_circles(folder, tmp_path):
    (folder / "cats" / "back").symlink_to(folder)
    pack_folder(folder, tmp_path / "packed", 10)
    assert zipfile.ZipFile(tmp_path / "packed").namelist() == ["cats/", "cats/a.png", "dogs/"]


def test_a_folder_packs_to_the_same_bytes_whenever_it_was_written(folder, tmp_path):
    pack_folder(folder, tmp_path / "before", 10)
    os.utime(folder / "cats" / "a.png", (0, 0))
    pack_folder(folder, tmp_path / "after", 10)
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


def test_no_file_is_lost_for_a_dangling_link_or_a_name_that_is_not_utf8(folder, tmp_path):
    (folder / "dogs" / "gone.png").symlink_to("nowhere")
    for name in ("ä.png", "ö.png"):
        (folder / "dogs" / os.fsdecode(name.encode("latin-1"))).touch()
    pack_folder(folder, tmp_path / "packed", 10)
    dogs = zipfile.ZipFile(tmp_path / "packed").namelist()[3:]
    assert dogs == ["dogs/gone.png", "dogs/ä.png", "dogs/ö.png"]


def test_too_many_files_are_refused(folder, tmp_path):
    with pytest.raises(BadInput, match="more than 2 files"):
        pack_folder(folder, tmp_path / "packed", 2)
