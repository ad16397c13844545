import shutil

import numpy as np
import pytest

import conceptviews
from conceptviews.client.staging import stage
from conceptviews.extraction.data import listing, packing
from conceptviews.extraction.steps import datasets
from conceptviews.extraction.steps.datasets import decode_images
from conceptviews.extraction.steps.views import view_of
from conceptviews.reporting.analyses import AnalyzeJob
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.folders import pack_folder
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.runtime.plan import each
from tests.support.extraction import (
    BLUE,
    GREEN,
    RED,
    colour_model,
    extract,
    follow,
    store,
    write_images,
)

pytestmark = pytest.mark.usefixtures("empty_home")
COLOURS = {"a": RED, "b": GREEN, "c": BLUE}


@pytest.fixture
def model(tmp_path):
    return colour_model(tmp_path / "m.onnx")


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Nine images in three shards."""
    for module in (packing, datasets):
        monkeypatch.setattr(
            module, "cuts", lambda n: [slice(a, min(a + 3, len(n))) for a in range(0, len(n), 3)]
        )
    return write_images(tmp_path / "data", COLOURS)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bucket"])
def test_archives_and_the_bucket_give_the_folders_view(tmp_path, empty_home, model, data, kind):
    expected = extract(model, data)
    assert expected.accuracy == 1
    assert expected.view.objects[3] == "b/0.png"
    shutil.copytree(data / "a", data / "__MACOSX" / "a")
    (data / "a" / ".DS_Store").write_text("clutter")
    (data / "README.txt").write_text("no image")
    if kind == "bucket":
        shutil.copytree(data, empty_home / "sets" / "colours")
        result = extract(model, "bucket:sets/colours")
    else:
        result = extract(model, shutil.make_archive(tmp_path / "all", kind, tmp_path, "data"))
    assert result.extracted.view == expected.extracted.view
    assert result.notice("ignored_files").endswith("README.txt.")


def test_a_changed_bucket_is_listed_again_and_only_its_changed_shard_is_extracted(
    empty_home, model, data
):
    shutil.copytree(data, empty_home / "colours")
    assert extract(model, "bucket:colours").accuracy == 1
    shutil.copy(data / "a" / "0.png", empty_home / "colours" / "c" / "0.png")
    again = extract(model, "bucket:colours")
    assert (again.accuracy, again.steps_run.count("extract_shard")) == (8 / 9, 1)


@pytest.mark.parametrize("prefix", ["conceptviews-v1/artifacts", "../data", "/", "absent"])
def test_a_prefix_reaches_only_users_own_folders(model, prefix):
    with pytest.raises(BadInput, match=r"^bucket:"):
        extract(model, f"bucket:{prefix}")


def test_a_truncated_image_is_listed_and_rows_stay_aligned_across_models(tmp_path, model, data):
    (data / "b" / "1.png").write_bytes((data / "b" / "1.png").read_bytes()[:100])
    one, other = extract(model, data), extract(colour_model(tmp_path / "o.onnx", side=5), data)
    assert [(each.object, each.cause) for each in one.summary.skipped] == [
        ("b/1.png", "it is truncated or damaged")
    ]
    assert one.view.objects == other.view.objects
    assert (len(one.view.objects), one.accuracy, other.accuracy) == (8, 1, 1)


def test_a_skipped_image_takes_its_value_of_groups_along(model, data):
    (data / "a" / "1.png").write_bytes(b"")
    view = conceptviews.extract(model, data, groups=[*"xxxyyyzzz"], progress=False)
    assert view.groups.tolist() == [0, 0, 1, 1, 1, 2, 2, 2]


def test_a_whole_shard_may_be_unreadable(model, data):
    for file in (data / "a").iterdir():
        file.write_bytes(b"")
    assert extract(model, data).view.labels.tolist() == [1, 1, 1, 2, 2, 2]


def test_adding_a_model_extracts_only_that_model(tmp_path, model, data):
    assert extract(model, data).steps_run.count("extract_shard") == 3
    added = extract(colour_model(tmp_path / "other.onnx", side=5), data)
    assert added.steps_run == ["backbone_of", *["extract_shard"] * 3, "assemble_view"]
    assert extract(model, data).steps_run == []


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_flat_folder_is_unlabelled_and_draws_no_warning(tmp_path, model, wrapped):
    write_images(tmp_path / "data", {"photos2": RED})
    result = extract(model, tmp_path / "data" / ("" if wrapped else "photos2"))
    assert (len(result.view.objects), result.view.labels, result.summary.notices) == (3, None, [])


def test_classes_lie_below_training_and_test_folders(tmp_path, model):
    for split in ("Training", "Test"):
        write_images(tmp_path / "data" / "v2" / split, COLOURS)
    result = extract(model, tmp_path / "data")
    assert (result.accuracy, result.view.objects[0]) == (1, "Test/a/0.png")
    assert "Test, Training" in result.notice("splits")


def test_an_empty_class_folder_keeps_its_place_in_the_order(tmp_path, model):
    (write_images(tmp_path / "data", {"a": RED, "c": BLUE}) / "b").mkdir()
    result = extract(model, tmp_path / "data")
    assert (result.accuracy, result.view.classes) == (1, ("a", "b", "c"))
    assert result.notice("empty_classes").endswith(": b.")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([], "no images.*empty"),
        (["a.bin"], "no images.*a.bin"),
        (["a.png"], "no image can be read"),
    ],
)
def test_data_without_images_is_refused(tmp_path, model, files, cause):
    (tmp_path / "data").mkdir()
    for file in files:
        (tmp_path / "data" / file).write_bytes(b"\0")
    with pytest.raises(BadInput, match=f"data: {cause}"):
        extract(model, tmp_path / "data")


def test_arrays_are_fed_as_they_are_across_shards(tmp_path, model, monkeypatch):
    monkeypatch.setattr(datasets, "SHARD_BYTES", 5000)
    x = np.random.default_rng(0).normal(size=(30, 3, 8, 8))
    np.savez_compressed(tmp_path / "x.npz", x=x, y=x.mean(axis=(2, 3)).argmax(axis=1))
    result = extract(model, tmp_path / "x.npz")
    np.testing.assert_allclose(result.view.activations, x.mean(axis=(2, 3)), atol=1e-6)
    assert (result.accuracy, result.steps_run.count("extract_shard")) == (1, 10)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": np.zeros((2, 8, 8, 3))}, "objects are 8 × 8 × 3, but .*m.onnx takes 3 × 8 × 8"),
        ({"x": np.array([[0], [np.nan]])}, "row 1 of 'x' holds NaN"),
        ({"x_test": np.zeros((2, 2))}, "no array 'x'; it holds x_test"),
        ({"x": np.zeros((2, 2)), "y": [0]}, "there are 2 objects"),
        ({"x": np.array([[None]])}, "pickled"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(tmp_path, model, arrays, cause):
    np.savez(tmp_path / "x.npz", **arrays)
    with pytest.raises(BadInput, match=f"x.npz: .*{cause}"):
        extract(model, tmp_path / "x.npz")


def test_decoded_images_are_what_a_model_of_that_size_is_fed(model, data):
    (data / "b" / "0.png").write_bytes(b"")
    upload = stage(AnalyzeJob(models=[model], data=data)).data
    decoded = np.load(store().path(follow(lambda: decode_images(upload, 8))[0]))
    view = extract(model, data).view
    np.testing.assert_allclose(decoded["x"].mean(axis=(1, 2)), view.activations, atol=1e-3)
    assert tuple(decoded["objects"]) == view.objects


def test_the_classes_of_arrays_keep_their_order_and_the_result_says_so(tmp_path, model):
    x = np.eye(3)[:, :, None, None] * np.ones((8, 8))
    np.savez(tmp_path / "x.npz", x=x, y=[0, 1, 2], classes=["red", "green", "blue"])
    result = extract(model, tmp_path / "x.npz")
    assert (result.accuracy, result.view.classes) == (1, ("red", "green", "blue"))
    assert "as the data lists them" in result.summary.labels.explanation


def test_one_more_image_stores_and_extracts_only_its_own_shard(tmp_path, model, monkeypatch):
    monkeypatch.setattr(packing, "MIN_OBJECTS", 2)
    data = write_images(tmp_path / "data", COLOURS, count=20, side=48)

    def stored():
        return sum(entry.size for entry in store().entries("conceptviews-v1/artifacts"))

    first, size = extract(model, data), stored()
    assert size < 1.2 * sum(file.stat().st_size for file in data.rglob("*.png"))
    shutil.copy(data / "a" / "0.png", data / "a" / "00.png")
    again = extract(model, data)
    assert again.steps_run.count("extract_shard") <= 2 < first.steps_run.count("extract_shard") / 4
    assert stored() < 1.3 * size
    assert (len(again.view), again.accuracy) == (61, 1)


def test_a_new_name_changes_under_a_tenth_of_the_shards_of_5000():
    names = sorted(f"class{at % 10}/{at}.jpg" for at in range(5000))
    before = {tuple(names[part]) for part in packing.cuts(names)}
    assert sorted(name for shard in before for name in shard) == names
    for new in range(40):
        more = sorted([*names, f"class{new % 10}/{new * 97}-new.jpg"])
        assert sum(map(len, {tuple(more[part]) for part in packing.cuts(more)} - before)) < 500


def test_a_folder_that_a_released_client_packed_gives_the_same_view(tmp_path, model, data):
    pack_folder(data, tmp_path / "packed", 100)
    upload = Upload(name="data", artifact=store().put_file(tmp_path / "packed"), folder=True)
    assert extract(model, upload).extracted.view == extract(model, data).extracted.view


def test_images_skipped_for_their_size_come_back_when_the_limit_is_raised(model, data, monkeypatch):
    write_images(data, {"a": RED}, count=1, side=40)
    monkeypatch.setenv("CONCEPTVIEWS_MAX_PIXELS", "1000")
    assert len(extract(model, data).view) == 8
    monkeypatch.setenv("CONCEPTVIEWS_MAX_PIXELS", "2000")
    assert len(extract(model, data).view) == 9


@pytest.mark.parametrize(("room", "decodings"), [(9, 9), (4, 4 + 2 * 5)])
def test_the_models_of_a_job_share_decoded_images_as_far_as_there_is_room(
    tmp_path, data, monkeypatch, room, decodings
):
    files = [colour_model(tmp_path / f"{side}.onnx", side) for side in (4, 16)]
    alone = [extract(file, data).extracted.view for file in files]
    monkeypatch.setenv("CONCEPTVIEWS_HOME", str(tmp_path / "another home"))
    monkeypatch.setenv("CONCEPTVIEWS_DECODED_BYTES", str(room * 12 * 12 * 3))
    decoded, decode = [], listing.decode
    monkeypatch.setattr(listing, "decode", lambda *given: decoded.append(1) or decode(*given))
    job = stage(AnalyzeJob(models=files, data=data))

    together, _ = follow(lambda: each(view_of(one, "model", job.data, job) for one in job.models))

    assert [one.view for one in together] == alone
    assert len(decoded) == decodings + len(files)  # Each model is loaded with one image at hand.
