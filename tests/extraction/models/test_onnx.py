"""ONNX files as exporters write them."""

import json

import numpy as np
import onnx
import pytest

import conceptviews
from conceptviews_shared.errors import BadInput
from tests.support.extraction import BLUE, GREEN, RED, extract, write_images, write_onnx

RANDOM = np.random.default_rng(0)
X, KERNEL, WEIGHTS = (
    np.float32(RANDOM.normal(size=s)) for s in [(6, 3, 4, 4), (5, 3, 1, 1), (3, 5)]
)
MAPS = np.einsum("nchw,fc->nfhw", X, KERNEL[..., 0, 0])
LOGITS = MAPS.clip(0).mean((2, 3)) @ WEIGHTS.T


def convolutional(path, *ending, shape=("n", 3, 4, 4), kernel=KERNEL, weights=WEIGHTS):
    nodes = [
        ("Conv", ["x", "kernel"], "maps", {}),
        ("Transpose", ["maps"], "channels_last", {"perm": [0, 2, 3, 1]}),
        ("Relu", ["channels_last"], "active", {}),
        ("ReduceMean", ["active"], "pooled", {"axes": [1, 2], "keepdims": 0}),
        ("MatMul", ["pooled", "weights"], "fc", {}),
        *(ending or [("Identity", ["fc"], "y", {})]),
    ]
    return write_onnx(path, nodes, shape, {"kernel": kernel, "weights": weights.T})


@pytest.fixture
def data(tmp_path):
    np.savez(tmp_path / "x.npz", x=X)
    return tmp_path / "x.npz"


@pytest.mark.parametrize("at", ["maps", "channels_last"])
def test_any_tensor_gives_a_view_averaged_over_its_positions(tmp_path, data, at):
    result = extract(convolutional(tmp_path / "m.onnx"), data, at=at)
    np.testing.assert_allclose(result.view.activations, MAPS.mean((2, 3)), atol=1e-5)
    np.testing.assert_allclose(result.view.logits, LOGITS, atol=1e-5)
    assert (result.view.weights, result.summary.at) == (None, f"the output of {at}")


def test_weights_beside_the_file_are_found_and_are_part_of_the_model(tmp_path, data):
    for sign in (1, -1):
        model = onnx.load(file := convolutional(tmp_path / "m.onnx", weights=sign * WEIGHTS))
        (beside := tmp_path / "m.onnx.data").unlink(missing_ok=True)
        onnx.save(model, file, save_as_external_data=True, location=beside.name, size_threshold=0)
        for view in (extract(file, data).view, conceptviews.extract(file, X)):
            np.testing.assert_allclose(view.logits, sign * LOGITS, atol=1e-5)


def test_an_export_with_every_axis_free_is_fed_by_the_configs_beside_it(tmp_path):
    (folder := tmp_path / "exported").mkdir()
    same = {"kernel": np.eye(3)[..., None, None], "weights": np.eye(3)}
    file = convolutional(folder / "model.onnx", shape=["n", "c", "h", "w"], **same)
    images = write_images(tmp_path / "data", {"red": RED, "green": GREEN, "blue": BLUE})
    with pytest.raises(BadInput, match="give --image-size"):
        extract(file, images)
    assert extract(file, images, size=8).view.predictions.tolist() == [2] * 3 + [1] * 3 + [0] * 3
    (folder / "preprocessor_config.json").write_text('{"size": {"height": 6, "width": 6}}')
    names = {"id2label": dict(enumerate(["red", "green", "blue"]))}
    (folder / "config.json").write_text(json.dumps(names))
    result = extract(folder, images)
    assert (result.accuracy, result.summary.preprocessing.pixel_range) == (1, (0, 1))


def test_a_model_that_gives_only_its_choice_still_has_a_head(tmp_path, data):
    model = convolutional(tmp_path / "m.onnx", ("ArgMax", ["fc"], "y", {"axis": 1}))
    np.testing.assert_allclose(extract(model, data).view.logits, LOGITS, atol=1e-5)


def test_a_quantised_model_gives_its_own_scores(tmp_path, data):
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load(convolutional(file := tmp_path / "m.onnx"))
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", 1, ["n", 3]))
    quantize_dynamic(model, file, op_types_to_quantize=["MatMul"])
    result = extract(file, data)
    assert "is quantised" in result.notice("no_head")
    (expected,) = onnxruntime.InferenceSession(file).run(None, {"x": X})
    np.testing.assert_allclose(result.view.logits, expected, atol=1e-5)
    np.testing.assert_allclose(result.view.activations, MAPS.clip(0).mean((2, 3)), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "cuda:63"}, "--device cuda:63"),
        ({"precision": "bfloat16"}, "PyTorch models only"),
    ],
)
def test_what_cannot_be_done_is_refused_and_not_ignored(tmp_path, data, options, cause):
    with pytest.raises(BadInput, match=cause):
        extract(convolutional(tmp_path / "m.onnx"), data, **options)
