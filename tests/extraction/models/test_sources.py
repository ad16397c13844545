"""One contract for every source: the same small classifier, whose view is known on paper."""

import json
import pickle
import shutil
import zipfile

import numpy as np
import pytest

from conceptviews_shared.errors import BadInput
from conceptviews_shared.model_card import (
    BACKBONE_MEMBER,
    CARD_MEMBER,
    Backbone,
    Embedded,
    ModelCard,
)
from conceptviews_shared.preprocessing import Preprocessing
from tests.support.extraction import (
    BLUE,
    GREEN,
    RED,
    colour_model,
    extract,
    write_images,
    write_onnx,
)

pytestmark = pytest.mark.xdist_group("extraction")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(7, 6))
HIDDEN, KERNEL, BIAS = (np.float32(RANDOM.normal(size=size)) for size in [(6, 4), (4, 3), 3])


def keras_classifier():
    import keras

    hidden = keras.layers.Dense(4, "tanh", use_bias=False)
    model = keras.Sequential(
        [keras.Input((6,)), hidden, keras.layers.Dense(3, "softmax", name="top")]
    )
    model.set_weights([HIDDEN, KERNEL, BIAS])
    return model


def keras_file(path):
    keras_classifier().save(path)


def saved_model(path):
    keras_classifier().export(str(path), verbose=False)


def zipped_saved_model(path):
    saved_model(path.parent / "inner")
    shutil.make_archive(path.with_suffix(""), "zip", path.parent, "inner")


def pickled(path):
    path.write_bytes(pickle.dumps(keras_classifier()))


def onnx_file(path, batch="n"):
    nodes = [
        ("MatMul", ["x", "hidden"], "h", {}),
        ("Tanh", ["h"], "neurons", {}),
        ("Gemm", ["neurons", "weights", "bias"], "top", {"transB": 1}),
        ("Softmax", ["top"], "y", {}),
    ]
    write_onnx(path, nodes, [batch, 6], {"hidden": HIDDEN, "weights": KERNEL.T, "bias": BIAS})


def onnx_folder(path):
    import onnx

    path.mkdir()
    onnx_file(file := path / "model.onnx", batch=4)
    onnx.save(
        onnx.load(file), file, save_as_external_data=True, location="w.data", size_threshold=0
    )


SOURCES = {
    "model.keras": keras_file,
    "model.h5": keras_file,
    "exported": saved_model,
    "exported.zip": zipped_saved_model,
    "model.pkl": pickled,
    "model.onnx": onnx_file,
    "fixed-batch-and-external-weights": onnx_folder,
}


@pytest.mark.parametrize("name", SOURCES)
def test_every_source_finds_the_last_map_takes_an_override_and_checks_itself(tmp_path, name):
    SOURCES[name](model := tmp_path / name)
    np.savez(data := tmp_path / "data.npz", x=X)
    trust = name.endswith(".pkl")
    result = extract(model, data, trust=trust)
    np.testing.assert_allclose(result.view.activations, np.tanh(X @ HIDDEN), atol=1e-5)
    np.testing.assert_array_equal(result.view.weights, KERNEL.T)
    np.testing.assert_array_equal(result.view.bias, BIAS)
    assert dict(result.summary.last_map) == {
        "layer": "top",
        "activation": "tanh",
        "output": "softmax",
    }
    assert result.summary.self_check_error < 1e-5
    assert extract(model, data, trust=trust, layer="top").extracted.view == result.extracted.view
    with pytest.raises(BadInput, match=r"no linear layer 'fc' .*; --layer takes top\."):
        extract(model, data, trust=trust, layer="fc")


@pytest.mark.parametrize("name", ["model.keras", "exported"])
def test_weights_too_large_to_freeze_give_the_same_view(tmp_path, empty_home, monkeypatch, name):
    monkeypatch.setattr("conceptviews.extraction.models.tensorflow.graph.CONSTANT_BYTES", 0)
    SOURCES[name](tmp_path / name)
    np.savez(tmp_path / "data.npz", x=X)
    view = extract(tmp_path / name, tmp_path / "data.npz", layer="top").view
    np.testing.assert_allclose(view.activations, np.tanh(X @ HIDDEN), atol=1e-5)
    np.testing.assert_array_equal(view.weights, KERNEL.T)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a model"),
        (b"version https://git-lfs.github.com/spec/v1", "not a model"),
        (b"\x08\x07 then nothing like ONNX", "cannot be loaded"),
        (b"\x89HDF\r\n\x1a\n" + bytes(99), "cannot be loaded"),
        (b"PK\x03\x04 and no more", "damaged or incomplete"),
    ],
)
def test_a_file_that_is_no_model_is_named(tmp_path, content, cause):
    (tmp_path / "model.keras").write_bytes(content)
    np.savez(tmp_path / "data.npz", x=X)
    with pytest.raises(BadInput, match=f"model.keras: .*{cause}"):
        extract(tmp_path / "model.keras", tmp_path / "data.npz")


def test_a_head_takes_its_backbones_cached_activations_and_its_cards_names(tmp_path):
    import keras

    backbone = colour_model(tmp_path / "colours.onnx")
    data = write_images(tmp_path / "data", {"red": RED, "green": GREEN, "blue": BLUE})
    (data / "green" / "1.png").write_bytes(b"")
    head = keras.Sequential([keras.Input((3,)), keras.layers.Dense(3, "softmax")])
    head.set_weights([np.eye(3)[:, [1, 2, 0]], np.zeros(3)])
    head.save(tmp_path / "head.keras")
    fed = Backbone(source=Embedded(filename=backbone.name), preprocessing=Preprocessing(std=255))
    with zipfile.ZipFile(tmp_path / "head.keras", "a") as file:
        card = ModelCard(classes=["green", "blue", "red"], backbone=fed)
        file.writestr(CARD_MEMBER, card.model_dump_json())
        file.write(backbone, BACKBONE_MEMBER)
    features = extract(backbone, data, std=255).view
    result = extract(tmp_path / "head.keras", data)
    np.testing.assert_array_equal(result.view.activations, features.activations)
    assert (result.accuracy, result.view.objects) == (1, features.objects)
    assert result.steps_run.count("extract_shard") == 1


def test_a_keras_2_resnet_scores_its_published_accuracy_and_a_wrong_range_is_corrected(reference):
    model, data = (
        reference / "models" / each for each in ("pretrainedResnet.h5", "cifar10-sample")
    )
    right, wrong = extract(model, data), extract(model, data, pixel_range="0-1")
    assert (right.accuracy, right.summary.notices) == (0.88, [])
    assert (wrong.accuracy, wrong.summary.notices[0].code) == (0.10, "collapsed")
    assert "Try --pixel-range 0..255" in wrong.notice("collapsed")
    assert "accuracy is 88%" in wrong.notice("collapsed")


def test_a_keras_2_mobilenet_with_groups_in_its_depthwise_layers_loads(reference):
    import h5py

    model = reference / "models" / "vww_96.h5"
    with h5py.File(model) as file:
        layers = json.loads(file.attrs["model_config"])["config"]["layers"]
        kernel = file["model_weights/dense/dense/kernel:0"][()]
    assert any(
        each["class_name"] == "DepthwiseConv2D" and each["config"]["groups"] for each in layers
    )
    view = extract(model, reference / "models" / "cifar10-sample" / "cat", pixel_range="0-1").view
    np.testing.assert_array_equal(view.weights, kernel.T)


def test_a_keras_2_saved_model_with_its_optimiser_loads(reference, tmp_path):
    import tensorflow as tf

    model = reference / "models" / "kws_ref_model"
    np.savez(tmp_path / "sounds.npz", x=RANDOM.normal(size=(3, 49, 10)))
    checkpoint = tf.train.load_checkpoint(str(model / "variables" / "variables"))
    kernel = checkpoint.get_tensor("layer_with_weights-18/kernel/.ATTRIBUTES/VARIABLE_VALUE")
    np.testing.assert_array_equal(extract(model, tmp_path / "sounds.npz").view.weights, kernel.T)


def test_the_onnx_mnist_model_reads_four_digits(reference, tmp_path):
    (tmp_path / "digits").mkdir()
    for file in (reference / "models").glob("?.jpg"):
        shutil.copy(file, tmp_path / "digits")
    view = extract(reference / "models" / "opt-mnist.onnx", tmp_path / "digits").view
    assert view.predictions.tolist() == [0, 3, 5, 7]
