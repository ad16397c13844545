"""An untrusted model runs no code and touches no file. Each file here aims at the test's folder."""

import json
import pickle
import zipfile

import h5py
import numpy as np
import onnx
import pytest

from conceptviews_shared.errors import BadInput
from tests.support.extraction import extract, write_onnx

pytestmark = pytest.mark.xdist_group("extraction")


@pytest.fixture
def data(tmp_path):
    np.savez(tmp_path / "x.npz", x=np.float32([[1, 2], [3, 4]]))
    return tmp_path / "x.npz"


def classifier(*first):
    import keras

    return keras.Sequential([keras.Input((2,)), *first, keras.layers.Dense(2)])


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_a_lambda_layer_runs_only_when_trusted(tmp_path, data, name):
    import keras

    classifier(keras.layers.Lambda(lambda x: x * 2, output_shape=(2,))).save(tmp_path / name)
    assert extract(tmp_path / name, data, trust=True).view.activations.tolist() == [[2, 4], [6, 8]]
    with pytest.raises(BadInput, match=f"{name}: it has a Lambda layer.*--trust"):
        extract(tmp_path / name, data)


def test_a_pickle_is_not_run(tmp_path, data):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "model.keras").write_bytes(pickle.dumps(Marker()))
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as file:
        file.writestr("model/data.pkl", pickle.dumps(Marker()))
        file.writestr("model/version", "3")
    for name in ("model.keras", "model.pt"):
        with pytest.raises(BadInput, match="pickle"):
            extract(tmp_path / name, data)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("module", "kind", "config"),
    [
        ("pathlib", "Path", {}),
        (None, "MyLayer", {}),
        ("keras.utils", "function", "get_file"),
        ("keras.config", "function", "enable_unsafe_deserialization"),
        ("keras", "utils.get_file", {}),
        ("keras.models", "load_model", {}),
        ("keras.applications", "VGG16", {}),
        ("builtins", "function", "open"),
        ("keras.layers", "TFOpLambda", {"function": "io.read_file"}),
        ("keras.layers", "TensorFlowOpLayer", {"node_def": {"op": "ReadFile"}}),
        ("keras.layers", "TFSMLayer", {"filepath": "other"}),
        ("keras.layers", "StringLookup", {"vocabulary": "words.txt"}),
        ("keras.layers", "TorchModuleWrapper", {}),
        ("keras_hub.src.models.gpt2.gpt2_tokenizer", "GPT2Tokenizer", {}),
    ],
)
def test_a_config_may_name_only_numeric_layers_at_any_depth(tmp_path, data, module, kind, config):
    entry = {"module": module, "class_name": kind, "config": config}
    dense = {"module": "keras.layers", "class_name": "Dense", "config": {"activation": entry}}
    with zipfile.ZipFile(tmp_path / "model.keras", "w") as file:
        file.writestr("metadata.json", "{}")
        file.writestr("config.json", json.dumps({"config": {"layers": [dense]}}))
        h5py.File(tmp_path / "weights", "w").close()
        file.write(tmp_path / "weights", "model.weights.h5")
    with pytest.raises(BadInput, match=r"could run code|needs the code of"):
        extract(tmp_path / "model.keras", data)


@pytest.mark.parametrize("inside_keras_file", [False, True])
@pytest.mark.parametrize("way", ["link", "storage", "virtual", "size"])
def test_hdf5_weights_must_be_in_the_file(tmp_path, data, way, inside_keras_file):
    with h5py.File(model := tmp_path / "model.h5", "w") as file:
        if way == "link":
            file["a/kernel"] = h5py.ExternalLink(str(data), "/x")
        elif way == "storage":
            file.create_dataset("a/kernel", (4,), "u1", external=[(str(data), 0, 4)])
        elif way == "virtual":
            layout = h5py.VirtualLayout((4,), "u1")
            layout[:] = h5py.VirtualSource(str(data), "x", (4,))
            file.create_virtual_dataset("a/kernel", layout)
        else:
            file.create_dataset("a/kernel", (10**12,), "f4", chunks=(1000,))
    if inside_keras_file:
        with zipfile.ZipFile(model := tmp_path / "model.keras", "w") as file:
            file.writestr("metadata.json", "{}")
            file.writestr("config.json", "{}")
            file.write(tmp_path / "model.h5", "model.weights.h5")
    with pytest.raises(BadInput, match=r"a/kernel is (a link|kept in another)|times its size"):
        extract(model, data)


@pytest.mark.parametrize("operation", ["WriteFile", "ReadFile", "SaveV2", "PrintV2"])
def test_a_saved_model_may_only_compute(tmp_path, data, operation):
    import tensorflow as tf

    marker = str(tmp_path / "ran")
    effects = {
        "WriteFile": lambda x: tf.io.write_file(marker, "ran"),
        "ReadFile": lambda x: tf.io.read_file(str(data)),
        "SaveV2": lambda x: tf.raw_ops.SaveV2(
            prefix=marker, tensor_names=["x"], shape_and_slices=[""], tensors=[x]
        ),
        "PrintV2": lambda x: tf.print(x, output_stream=f"file://{marker}"),
    }

    @tf.function(autograph=False)
    def inner(x):
        effects[operation](x)
        return x

    @tf.function(input_signature=[tf.TensorSpec((None, 2))], autograph=False)
    def serve(x):
        return inner(x) @ np.eye(2, dtype=np.float32)

    tf.saved_model.save(tf.Module(), str(tmp_path / "model"), serve)
    with pytest.raises(BadInput, match=r"uses the operation (\w+File|SaveV2|PrintV2|StringFormat)"):
        extract(tmp_path / "model", data)
    assert not list(tmp_path.glob("ran*"))


@pytest.mark.parametrize("location", ["../x.npz", "{}/x.npz", "absent.data"])
def test_onnx_weights_come_only_from_the_models_own_folder(tmp_path, data, location):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "notes.txt").write_text("")
    file = tmp_path / "folder" / "m.onnx"
    model = onnx.load(
        write_onnx(file, [("MatMul", ["x", "w"], "y", {})], ["n", 2], {"w": np.eye(2)})
    )
    weights = model.graph.initializer[0]
    weights.ClearField("raw_data")
    weights.data_location = weights.EXTERNAL
    weights.external_data.add(key="location", value=location.format(tmp_path))
    file.write_bytes(model.SerializeToString())
    for given in (file, file.parent):
        with pytest.raises(BadInput, match="weights are in another file"):
            extract(given, data)


def test_onnx_operations_that_load_libraries_are_refused(tmp_path, data):
    nodes = [("EPContext", ["x"], "y", {"domain": "com.microsoft"})]
    with pytest.raises(BadInput, match=r"com\.microsoft\.EPContext"):
        extract(write_onnx(tmp_path / "m.onnx", nodes, ["n", 2], {}), data)


def test_a_keras_hub_preset_is_not_built(tmp_path, data):
    (tmp_path / "preset").mkdir()
    (tmp_path / "preset" / "config.json").write_text('{"registered_name": "keras_hub>Any"}')
    (tmp_path / "preset" / "model.safetensors").write_text("")
    with pytest.raises(BadInput, match="Keras preset"):
        extract(tmp_path / "preset", data)
