import io
import random
import tarfile
import zipfile

import pytest

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import open_archive
from conceptviews_shared.files.folders import pack_folder
from conceptviews_shared.settings import Settings

FILES = {"b/2.txt": b"two", "a/ü.txt": b"one", "a/.DS_Store": b"x", "__MACOSX/a/._1.txt": b"x"}


def write(path, files, kind="zip"):
    if kind == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, f"w:{kind.removeprefix('tar').lstrip('.')}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            member.type = tarfile.DIRTYPE if name.endswith("/") else tarfile.REGTYPE
            archive.addfile(member, io.BytesIO(content))
    return path


def contents(path, **limits):
    with open_archive(path, "given", Settings(**limits)) as archive:
        return [(file, archive.read(file)) for file in archive.files], archive.folders


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz", "tar.bz2", "tar.xz", "folder"])
def test_every_kind_gives_sorted_files_and_empty_folders_without_clutter(tmp_path, kind):
    path = write(tmp_path / "data", FILES | {"empty/": b""}, "zip" if kind == "folder" else kind)
    if kind == "folder":
        zipfile.ZipFile(path).extractall(tmp_path / "folder")
        pack_folder(tmp_path / "folder", path, 100)
    assert contents(path) == ([("a/ü.txt", b"one"), ("b/2.txt", b"two")], {"a", "b", "empty"})


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_windows_separators_and_leading_dots_are_ordinary_paths(tmp_path, kind):
    path = write(tmp_path / "data", {"a\\1.txt": b"1", "./b/2.txt": b"2"}, kind)
    assert contents(path)[0] == [("a/1.txt", b"1"), ("b/2.txt", b"2")]


@pytest.mark.parametrize("kind", ["zip", "tar"])
@pytest.mark.parametrize("name", ["../out", "a/../../out", "/out", "..\\out", "C:\\out"])
def test_an_entry_outside_the_folder_is_refused(tmp_path, kind, name):
    with pytest.raises(BadInput, match=r"given: .* outside"):
        contents(write(tmp_path / "data", {name: b"x"}, kind))


def test_a_symbolic_link_is_never_followed_and_a_hard_link_is_a_copy(tmp_path):
    (tmp_path / "secret").write_text("secret")
    with tarfile.open(write(tmp_path / "data", {"a": b"a"}, "tar"), "a") as archive:
        links = [
            ("soft", tarfile.SYMTYPE, str(tmp_path / "secret")),
            ("hard", tarfile.LNKTYPE, "a"),
        ]
        for name, kind, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            archive.addfile(member)
    assert contents(tmp_path / "data")[0] == [("a", b"a"), ("hard", b"a")]


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_the_limits_hold_at_their_exact_values(tmp_path, kind):
    path = write(tmp_path / "data", {"a": bytes(60), "b": bytes(40)}, kind)
    assert len(contents(path, max_entries=2, max_unpacked_bytes=100)[0]) == 2
    with pytest.raises(BadInput, match="more than 1 entries"):
        contents(path, max_entries=1)
    with pytest.raises(BadInput, match="more than 99 bytes"):
        contents(path, max_unpacked_bytes=99)


def test_a_bomb_is_refused_from_its_headers(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb", "w") as archive:
        archive.writestr("zeros", b"")
        archive.filelist[0].file_size = 2**31 - 1
    with pytest.raises(BadInput, match="200 times its size"):
        contents(tmp_path / "bomb")


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz", "tar.bz2", "tar.xz"])
def test_a_download_that_broke_off_is_named(tmp_path, kind):
    files = {str(n): random.Random(n).randbytes(100_000) for n in range(12)}
    path = write(tmp_path / "data", files, kind)
    path.write_bytes(path.read_bytes()[:1_050_000])
    with pytest.raises(BadInput, match="given: the archive is damaged or incomplete"):
        contents(path)


def zip_without_the_utf8_flag(path, name: bytes):
    stand_in = b"?" * len(name)
    path.write_bytes(write(path, {stand_in.decode(): b"1"}).read_bytes().replace(stand_in, name))
    return path


def test_a_zip_from_macos_keeps_its_names(tmp_path):
    path = zip_without_the_utf8_flag(tmp_path / "data", "猫/Käfer.png".encode())
    assert contents(path) == ([("猫/Käfer.png", b"1")], {"猫"})


def test_a_zip_with_names_in_a_code_page_is_read_with_a_notice(tmp_path):
    path = zip_without_the_utf8_flag(tmp_path / "data", "Käfer/Søren.png".encode("cp850"))
    assert contents(path) == ([("Käfer/Søren.png", b"1")], {"Käfer"})
    with open_archive(path, "data", Settings()) as archive:
        assert [notice.code for notice in archive.notices] == ["code_page"]


def test_names_in_a_tar_that_are_not_utf8_stay_apart(tmp_path):
    names = [name.decode(errors="surrogateescape") for name in (b"B\xe4r", b"B\xf6r")]
    path = write(tmp_path / "data", dict(zip(names, (b"1", b"2"), strict=True)), "tar")
    assert contents(path)[0] == [("Bär", b"1"), ("Bör", b"2")]
