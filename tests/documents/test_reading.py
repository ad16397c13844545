import csv
import json
import shutil

import pytest

from conceptviews.client.staging import stage
from conceptviews.documents import reading
from conceptviews.documents.job import TrainDocumentsJob
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files import text
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.folder import FolderStore
from tests.support.documents import write_folders

ROWS = [
    ('Crème, "brûlée"; and\nmore', "food"),
    ("Soup", "food"),
    ("Goal", "sport"),
    ("Run", "sport"),
]


@pytest.fixture
def read(tmp_path):
    def read(path, **columns):
        settings = Settings()
        upload = stage(TrainDocumentsJob(documents=path)).documents
        file = FolderStore(settings.home).path(upload.artifact)
        source = reading.Source(file, upload.name, upload.folder, settings, tmp_path)
        corpus, notices = reading.read_training(source, Columns(**columns), lambda *_: None)
        rows = [
            (text, corpus.classes[n]) for text, n in zip(corpus.texts, corpus.labels, strict=True)
        ]
        return rows, {notice.code: notice.message for notice in notices}

    return read


@pytest.fixture
def folder(tmp_path):
    return write_folders(tmp_path / "wrapper" / "docs", *zip(*ROWS, strict=True))


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_folders_and_archives_of_them_read_alike(read, folder, tmp_path, kind):
    (folder / "food" / ".DS_Store").write_bytes(b"\0\1")
    archive = shutil.make_archive(tmp_path / "docs", kind, folder.parent)
    assert read(folder) == read(archive) == (ROWS, {})


@pytest.mark.parametrize(
    ("separator", "encoding", "header"),
    [
        (",", "utf-8", ["text", "label"]),
        (";", "cp1252", ["Text ", "Category"]),
        ("\t", "utf-16", ["CONTENT", "Class"]),
        (",", "utf-8-sig", ["texts", "labels"]),
    ],
)
def test_tables_read_as_spreadsheets_save_them(read, tmp_path, separator, encoding, header):
    with (tmp_path / "docs.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["Export"], [], header, *ROWS, ["", ""]])
    assert read(tmp_path / "docs.csv") == (ROWS, {})


def test_json_lines_and_a_json_array_read_alike(read, tmp_path):
    records = [{"id": 1, "Text": text, "label": label} for text, label in ROWS]
    (tmp_path / "docs.jsonl").write_text("\r\n\r".join(map(json.dumps, records)))
    (tmp_path / "docs.json").write_text(json.dumps(records, indent=2))
    assert read(tmp_path / "docs.jsonl") == read(tmp_path / "docs.json") == (ROWS, {})


def test_a_label_in_another_letter_case_is_the_same_class(read, tmp_path):
    (tmp_path / "docs.csv").write_text("text,label\naa,FOOD.\nbb,Food\ncc,Food \ndd,1\nee,1\nff,")
    rows, notices = read(tmp_path / "docs.csv")
    assert [label for _, label in rows] == ["Food", "Food", "Food", "1", "1"]
    assert notices == {"unlabelled": "Left out, as in no class: docs.csv:7."}


def test_every_file_and_class_that_is_left_out_is_named(read, folder):
    (folder / "food" / "blank.txt").write_text(" \n")
    (folder / "food" / "photo.txt").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0")
    (folder / "README.txt").write_text("About this data")
    (folder / "music").mkdir()
    (folder / "sport" / "03.txt").unlink()
    rows, notices = read(folder)
    assert rows == ROWS[:3]
    assert {code: message.split(": ")[-1] for code, message in notices.items()} == {
        "empty": "food/blank.txt.",
        "undecodable": "food/photo.txt.",
        "unlabelled": "README.txt.",
        "empty-class": "music.",
        "single-document": "sport/02.txt.",
    }


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "text,stars\naa,1", "no column is named 'label'.*there are: text, stars"),
        ("a.csv", "text,label,Label\naa,1,2", "two columns are named 'label'"),
        ("a.csv", "text,label\naa,x\n,y", r"found one class \(x\).*empty: a.csv:3"),
        ("a.csv", "text,label\n" + "\n".join(f"aa,{n}" for n in range(501)), "found 501"),
        ("a.jsonl", "\n", "no documents"),
        ("a.jsonl", '{"text": "aa", "label": 1}\n{"text": ', "line 2: this is not JSON"),
        ("a.jsonl", '{"text": "aa", "label": [1, 2]}', "line 1: 'label' must be one"),
        ("a.jsonl", '"aa"', "line 1: expected"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_table_gets_its_name_and_the_cause(read, tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(BadInput, match=f"{name}.*{cause}"):
        read(tmp_path / name)


@pytest.mark.parametrize("splits", [("Test", "Train"), ("news-bydate-test", "news-bydate-train")])
def test_train_and_test_folders_are_not_taken_for_classes(read, tmp_path, splits):
    for split in splits:
        write_folders(tmp_path / "docs" / split, *zip(*ROWS, strict=True))
    with pytest.raises(BadInput, match=f"{', '.join(splits)} are splits"):
        read(tmp_path / "docs")


def test_a_file_in_a_wrapping_folder_is_in_no_class(read, folder, tmp_path):
    (folder.parent / "README.txt").write_text("About this data")
    archive = shutil.make_archive(tmp_path / "docs", "zip", tmp_path, "wrapper")
    assert read(archive) == (ROWS, {"unlabelled": "Left out, as in no class: wrapper/README.txt."})


def test_the_folders_inside_an_office_file_are_not_taken_for_classes(read, folder, tmp_path):
    shutil.move(shutil.make_archive(tmp_path / "docs", "zip", folder), tmp_path / "docs.ods")
    with pytest.raises(BadInput, match=r"docs\.ods: this is an office file"):
        read(tmp_path / "docs.ods")


def test_text_past_the_limit_is_refused(read, folder, monkeypatch):
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 10)
    with pytest.raises(BadInput, match="docs: one job reads at most"):
        read(folder)
