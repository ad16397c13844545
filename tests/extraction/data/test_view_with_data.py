import json

import numpy as np
import pytest

from conceptviews.extraction.steps.examples import thumbnails
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.views import ObjectList, Thumbnails
from tests.extraction.test_thumbnails import picture
from tests.support.extraction import BLUE, RED, follow, import_view, store, write_images

pytestmark = pytest.mark.usefixtures("empty_home")


@pytest.fixture
def view(tmp_path):
    def view(predictions, **arrays):
        np.savez(
            tmp_path / "v.npz", activations=np.eye(2)[predictions], weights=np.eye(2), **arrays
        )
        return tmp_path / "v.npz"

    return view


def shown(result):
    wanted = [store().put_message(ObjectList(indices=list(range(len(result.view)))))]
    stored, _ = follow(lambda: thumbnails(result.extracted, wanted, 10**6))
    return store().get_message(stored, Thumbnails)


def test_rows_get_their_own_pictures_and_labels_by_name(tmp_path, view):
    data = write_images(tmp_path / "data", {"a": RED, "b": BLUE})
    (data / "a" / "1.png").write_bytes(b"damaged")
    names = ["/mnt/val/b/2.png", "gone.png", "a/0", "a\\1.png"]
    result = import_view(view([1, 0, 0, 0], objects=names), data=data)
    images = shown(result).images
    assert list(images) == [0, 2]
    np.testing.assert_allclose(picture(images[0]).getpixel((5, 5)), BLUE, atol=20)
    np.testing.assert_allclose(picture(images[2]).getpixel((5, 5)), RED, atol=20)
    assert (result.view.labels.tolist(), result.view.classes) == ([1, -1, 0, 0], ("a", "b"))
    assert result.notice("unmatched_objects").endswith(": gone.png.")


def test_a_nameless_view_goes_by_order_unless_its_labels_or_length_speak_against_it(tmp_path, view):
    data = write_images(tmp_path / "data", {"a": RED, "b": BLUE}, count=4)
    ordered = [0] * 4 + [1] * 4
    result = import_view(view(ordered, labels=ordered), data=data)
    assert result.view.objects[4] == "b/0.png"
    assert "in its order" in result.notice("matched_by_order")
    with pytest.raises(BadInput, match="different orders"):
        import_view(view(ordered, labels=[0, 1] * 4), data=data)
    with pytest.raises(BadInput, match="8 objects for 7 rows"):
        import_view(view(ordered[1:]), data=data)


def test_a_table_gives_a_view_its_texts_labels_and_metadata(tmp_path, view):
    (tmp_path / "t.csv").write_text("id,text,label,stars\nr1,Dull <b>,bad,1\nr2,Great,good,5\n")
    result = import_view(view([1, 1, 0], objects=["r2", "r9", "r1"]), data=tmp_path / "t.csv")
    assert json.loads(store().get_bytes(result.extracted.texts)) == ["Great", "", "Dull <b>"]
    assert shown(result).texts == {0: "Great", 2: "Dull <b>"}
    assert ("texts" in result.extracted.traits, result.extracted.has_pictures) == (True, False)
    assert (result.accuracy, result.view.classes) == (1, ("bad", "good"))
    np.testing.assert_array_equal(result.view.columns["stars"], [5, np.nan, 1])


def test_class_folders_of_texts_are_data(tmp_path, view):
    for name, text in {"neg/1.txt": "Dull", "pos/1.txt": "Café", "pos/2.txt": " "}.items():
        (file := tmp_path / "texts" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "cp1252")
    result = import_view(view([0, 1]), data=tmp_path / "texts")
    assert (shown(result).texts, result.accuracy) == ({0: "Dull", 1: "Café"}, 1)


def test_tables_join_a_view_without_any_data(tmp_path, view):
    (tmp_path / "l.csv").write_text("file,class\nb,dog\na,cat\nz,cat\n")
    (tmp_path / "m.csv").write_text("scan;site;dose\na.png;007;0,5\nb.png;012;NA\n")
    file = view([0, 1], objects=["a.png", "b.png"], classes=["cat", "dog"], labels=[1, 1])
    result = import_view(file, labels=tmp_path / "l.csv", metadata=tmp_path / "m.csv")
    assert (result.accuracy, result.summary.unmatched_rows) == (1, ["z"])
    assert result.view.columns["site"].tolist() == ["007", "012"]
    np.testing.assert_array_equal(result.view.columns["dose"], [0.5, np.nan])


def test_ids_that_count_from_one_do_not_shift_the_rows_of_a_nameless_view(tmp_path, view):
    (tmp_path / "m.csv").write_text("id,site\n1,x\n2,y\n")
    result = import_view(view([0, 1]), metadata=tmp_path / "m.csv")
    assert result.view.columns["site"].tolist() == ["x", "y"]
    with pytest.raises(BadInput, match=r"m\.csv: .* each of the 3 objects"):
        import_view(view([0, 1, 1]), metadata=tmp_path / "m.csv")


@pytest.mark.parametrize(
    ("table", "by_order"),
    [("label,scan\n1,d\n0,a\n0,c\n1,b\n", False), ("label,site\n0,n\n1,n\n0,s\n1,s\n", True)],
)
def test_a_table_goes_by_order_only_if_it_has_no_names(tmp_path, view, table, by_order):
    (tmp_path / "l.csv").write_text(table)
    file = view([0, 1, 0, 1], objects=[f"{name}.png" for name in "abcd"])
    result = import_view(file, labels=tmp_path / "l.csv")
    assert (result.accuracy, bool(result.notice("matched_by_order"))) == (1, by_order)


def test_a_folder_of_tables_is_not_taken_for_texts(tmp_path, view):
    (tmp_path / "sst").mkdir()
    (tmp_path / "sst" / "test.tsv").write_text("good\t1\n")
    with pytest.raises(BadInput, match=r"sst: it holds tables \(test.tsv\)"):
        import_view(view([0]), data=tmp_path / "sst")
