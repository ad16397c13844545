"""`conceptviews train`, as a user runs it."""

import hashlib
import io
import json
import shutil
import time
import zipfile
from io import BytesIO

import numpy as np
import pytest

from conceptviews.client.outputs import JobFiles
from conceptviews_shared.model_card import read_card
from conceptviews_shared.storage.store import ROOT
from tests.support.commands import conceptviews, start
from tests.support.training import write_digits, write_swatches

pytestmark = pytest.mark.xdist_group("training")


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    return write_digits(tmp_path_factory.mktemp("digits") / "digits.npz")


def train(data, out, *options):
    """The result, with the held-out view saved beside the model."""
    view = out.with_suffix(".npz")
    ended = conceptviews(
        "train", "--data", data, "--out", out, "--save-view", view, "--json", *options
    )
    assert ended.exit_code == 0, ended.stderr
    return json.loads(ended.stdout)


def assert_analysis_repeats_the_view(model, data):
    out = model.parent / "analysis"
    ended = conceptviews("analyze", "--model", model, "--data", data, "--out", out)
    assert ended.exit_code == 0, ended.stderr
    with np.load(model.with_suffix(".npz")) as held, np.load(out / model.stem / "view.npz") as view:
        np.testing.assert_allclose(view["activations"], held["activations"], atol=1e-3)
        for name in ("weights", "labels", "classes"):
            np.testing.assert_array_equal(view[name], held[name])


def test_stock_keras_loads_the_model_and_confirms_its_accuracy(tmp_path):
    import keras

    data = write_digits(tmp_path / "data.npz", slice(1400))
    test = write_digits(tmp_path / "test.npz", slice(1400, None))
    result = train(data, tmp_path / "model.keras", "--test", test, "--activation", "ReLU")
    model = keras.saving.load_model(tmp_path / "model.keras", safe_mode=True)
    with np.load(test) as held:
        accuracy = np.mean(np.argmax(model(held["x"]), axis=1) == held["y"])
    assert result["accuracy"] == pytest.approx(accuracy)
    assert accuracy > 0.88
    assert (result["training_objects"], result["test_objects"]) == (1400, 397)


def test_faithful_training_makes_the_symbols_the_model(digits, tmp_path):
    plain = train(digits, tmp_path / "plain.keras", "--neurons", 16)
    faithful = train(digits, tmp_path / "faithful.keras", "--neurons", 16, "--faithful")
    assert faithful["class_separation"] == 1
    assert faithful["symbolic_fidelity"] > max(0.97, plain["symbolic_fidelity"])
    assert faithful["accuracy"] >= plain["accuracy"] - 0.03
    with np.load(tmp_path / "faithful.npz") as view:
        assert len(np.unique(np.abs(view["weights"]))) == 1
        assert np.mean(np.abs(view["activations"]) > 0.99) > 0.95


def test_the_baseline_and_a_head_on_it_are_files_that_analyze_reads(tmp_path):
    write_swatches(tmp_path / "data" / "Training", 12)
    test = write_swatches(tmp_path / "data" / "Test", 3, seed=1)
    (tmp_path / "data" / "Training" / "blue" / "0.png").write_bytes(b"no picture")
    baseline, head = tmp_path / "baseline.keras", tmp_path / "head.keras"
    options = ["--neurons", 8, "--epochs", 6, "--batch-size", 6]
    result = train(tmp_path / "data", baseline, "--image-size", 32, *options)
    assert (result["architecture"], result["held_out"]) == ("baseline", "test folder")
    assert (result["accuracy"], result["training_objects"]) == (1, 35)
    assert [warning["code"] for warning in result["warnings"]] == ["skipped"]
    assert_analysis_repeats_the_view(baseline, test)

    feeding = ["--crop", 0.75, "--mean", "1,2,3"]
    result = train(tmp_path / "data", head, "--backbone", baseline, *feeding, *options)
    preprocessing = read_card(head, head.name).backbone.preprocessing
    assert (preprocessing.crop, list(preprocessing.mean)) == (0.75, [1, 2, 3])
    assert (result["dense_layers"], result["accuracy"]) == ([1024, 256, 32, 8], 1)
    with zipfile.ZipFile(head) as archive:
        assert archive.read("backbone") == baseline.read_bytes()
    stacked = refusal(tmp_path / "data", tmp_path / "stacked.keras", "--backbone", head)
    assert "head.keras: this is itself a head" in stacked
    baseline.unlink()
    assert_analysis_repeats_the_view(head, test)


def test_a_head_learns_from_a_view_file(tmp_path):
    labels = np.arange(90) % 3
    features = np.eye(5)[labels] + np.random.default_rng(0).normal(0, 0.1, (90, 5))
    view = tmp_path / "features.npz"
    classes = ["plum", "fig", "kiwi", "unseen"]
    np.savez(view, activations=features, weights=np.eye(4, 5), labels=labels, classes=classes)
    with zipfile.ZipFile(view) as arrays:
        arrays.extractall(tmp_path / "arrays")
    tar = shutil.make_archive(tmp_path / "features", "tar", tmp_path / "arrays")
    head = tmp_path / "head"  # Only Keras needs the suffix.
    result = train(view, head, "--test", tar, "--batch-size", 16, "--epochs", 5)
    assert (result["architecture"], result["classes"], result["accuracy"]) == ("head", 3, 1)
    assert_analysis_repeats_the_view(head, view)


def test_a_head_on_noise_that_is_mostly_one_class_is_called_collapsed(tmp_path):
    noise, labels = np.random.default_rng(0).normal(size=(200, 5)), np.arange(200) % 10 // 9
    np.savez(view := tmp_path / "noise.npz", activations=noise, weights=np.eye(2, 5), labels=labels)
    result = train(view, tmp_path / "head.keras", "--epochs", 5)
    assert "the largest class holds 90%" in str(result["warnings"])


def test_a_killed_run_resumes_and_writes_the_same_file(digits, tmp_path, monkeypatch):
    options = ["--epochs", 130, "--neurons", 4]
    train(digits, tmp_path / "model.keras", *options)
    home, out = tmp_path / "home", tmp_path / "again" / "model.keras"
    monkeypatch.setenv("CONCEPTVIEWS_HOME", str(home))
    with start("train", "--data", digits, "--out", out, *options) as process:
        while process.poll() is None and not list(home.glob(f"{ROOT}/checkpoints/*")):
            time.sleep(0.02)
        process.kill()
    assert not out.exists()
    # A run that started again would write the same file, but not report this loss.
    (checkpoint,) = home.glob(f"{ROOT}/checkpoints/*")
    saved = dict(np.load(checkpoint))
    saved["losses"][0] += 1000
    np.savez(state := io.BytesIO(), **saved)
    checkpoint.write_bytes(state.getvalue() + hashlib.sha256(state.getvalue()).digest())
    assert train(digits, out, *options)["losses"][0] > 1000
    assert out.read_bytes() == (tmp_path / "model.keras").read_bytes()


def refusal(data, out, *options):
    ended = conceptviews("train", "--data", data, "--out", out, *options)
    assert ended.exit_code == 2
    return ended.stderr


def test_one_class_is_named(tmp_path):
    data = write_swatches(tmp_path / "data", 2, colours=["red"])
    assert "data: it has one class, 'red'" in refusal(data, tmp_path / "model.keras")


def test_an_empty_class_folder_is_named_before_the_backbone_runs(tmp_path):
    data = write_swatches(tmp_path / "data", 2)
    (data / "yellow").mkdir()
    (tmp_path / "broken.h5").write_text("no model")
    message = refusal(data, tmp_path / "model.keras", "--backbone", tmp_path / "broken.h5")
    assert "a class folder holds no image: 'yellow'" in message


def test_a_class_of_broken_images_is_named(tmp_path):
    data = write_swatches(tmp_path / "data", 2)
    for image in data.glob("green/*"):
        image.write_bytes(b"no picture")
    assert "no training image of 'green' can be read" in refusal(data, tmp_path / "model.keras")


def test_arrays_without_labels_are_refused(tmp_path):
    np.savez(tmp_path / "x.npz", x=np.eye(4))
    assert "x.npz: training needs labels" in refusal(tmp_path / "x.npz", tmp_path / "model.keras")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--activation", "linear", "--learning-rate", 1e30], "the loss turned NaN in epoch 1"),
        (["--mean", 0], "--mean is for a --backbone"),
        (["--faithful", "--neurons", 3], "--faithful needs 4 or more"),
        (["--faithful", "--activation", "relu"], "faithful training needs tanh"),
        (["--neurons", 0], "neurons: Input should be greater than or equal to 1"),
        (["--activation", "gelu"], "'relu', 'linear', 'swish' or 'tanh'"),
    ],
)
def test_a_run_that_cannot_work_says_why_and_keeps_the_old_model(digits, tmp_path, options, cause):
    out = tmp_path / "model.keras"
    JobFiles([out.name], lambda name: BytesIO(b"an earlier model"), "train", set()).save_as(
        {out.name: out}
    )
    assert cause in refusal(digits, out, *options)
    assert out.read_text() == "an earlier model"


def test_the_data_is_never_overwritten(digits, tmp_path):
    assert "overwrite an input" in refusal(digits, tmp_path / "model.keras", "--save-view", digits)


def test_the_view_never_overwrites_the_model(digits, tmp_path):
    out = tmp_path / "model.keras"
    assert "overwrite another output" in refusal(digits, out, "--save-view", out)
