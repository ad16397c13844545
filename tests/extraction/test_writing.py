"""A repaired model, loaded by its own framework alone, gives the predictions that were reported."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import conceptviews
from conceptviews import BadInput, View, registry
from conceptviews.client.staging import stage
from conceptviews.extraction.models import hub
from conceptviews_shared.preprocessing import Preprocessing
from tests.support.extraction import BLUE, GREEN, RED, follow, store, write_images
from tests.support.shortcuts import NEURONS, inputs_file, onnx_model, shortcut
from tests.support.tiny_models import SIZES, saved

pytestmark = [pytest.mark.xdist_group("pytorch"), pytest.mark.usefixtures("here")]
VIEW, BINARY = (shortcut(150, classes, leaning=8)[0] for classes in (3, 2))
X = VIEW.activations / 2
IMAGES = np.float32(np.eye(3)[np.arange(90) % 3, :, None, None] * 2 - 1)
IMAGES = IMAGES + np.random.default_rng(0).normal(0, 0.3, (90, 3, 32, 32)).astype(np.float32)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inputs_file("rows.npz", VIEW)
    np.savez("images.npz", x=IMAGES, y=np.arange(90) % 3)


def reported(source, data="rows.npz", **options):
    """Runs the job, saves its files here, and gives the predictions of `predictions.csv`."""
    job = {"kind": "repair", "model": {"source": source, **options}, "data": data}
    outputs, _ = follow(registry.plan_of(stage(registry.parse_job(job))))
    for name, artifact in outputs.files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(store().get_bytes(artifact))
    rows = list(csv.DictReader(Path("predictions.csv").read_text("utf-8-sig").splitlines()))
    assert json.loads(Path("result.json").read_bytes())["verdict"] != "kept"
    assert sum(row["before"] != row["after"] for row in rows) > 10
    return [int(row["after"].removeprefix("LABEL_")) for row in rows]


def keras_model(view=VIEW, sigmoid=False):
    import keras

    weights, bias = (np.diff(each, axis=0) if sigmoid else each for each in view.head)
    hidden = keras.layers.Dense(NEURONS, keras.activations.leaky_relu, use_bias=False)
    head = keras.layers.Dense(len(bias), "sigmoid" if sigmoid else "softmax")
    model = keras.Sequential([keras.Input((NEURONS,)), hidden, head])
    model.set_weights([2 * np.eye(NEURONS), weights.T, bias])
    return model


def torch_model():
    import torch
    from torch import nn

    model = nn.Sequential(
        nn.Linear(NEURONS, NEURONS, bias=False), nn.LeakyReLU(0.9), nn.Linear(NEURONS, 3)
    )
    for own, values in zip(model.parameters(), [2 * np.eye(NEURONS), *VIEW.head], strict=True):
        own.data = torch.tensor(values, dtype=torch.float32)
    return model.eval()


def answers(model, inputs=X):
    import torch

    outputs = model(torch.tensor(inputs))
    return getattr(outputs, "logits", outputs).argmax(1).tolist()


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_a_keras_file(suffix):
    import keras

    keras_model().save(f"model{suffix}")
    expected = reported(f"model{suffix}")
    assert np.argmax(keras.saving.load_model(f"repaired{suffix}")(X), 1).tolist() == expected


def test_a_keras_file_with_one_sigmoid_output():
    import keras

    keras_model(BINARY, sigmoid=True).save("model.keras")
    expected = reported("model.keras", inputs_file("two.npz", BINARY))
    chances = np.ravel(keras.saving.load_model("repaired.keras")(BINARY.activations / 2))
    assert (chances > 0.5).tolist() == expected


def test_a_published_keras_model_becomes_a_file(monkeypatch):
    import keras

    from conceptviews.extraction.models.tensorflow import keras_models

    def build(weights):
        keras.utils.set_random_seed(0)
        pooled = keras.layers.GlobalAveragePooling2D()
        return keras.Sequential([keras.Input((32, 32, 3)), pooled, keras.layers.Dense(3)])

    # Its weights and names are downloads.
    monkeypatch.setattr(keras_models, "architecture", lambda name: build)
    monkeypatch.setattr(
        keras_models, "pixel_values", lambda name: Preprocessing(pixel_range=(0, 1))
    )
    monkeypatch.setattr(keras_models, "_imagenet_classes", lambda: None)
    write_images(Path("swatches"), {"0": BLUE, "1": RED, "2": GREEN}, count=20)
    expected = reported("keras:Tiny", "swatches")
    outputs = keras.saving.load_model("repaired.keras")(
        np.tile(np.array([BLUE, RED, GREEN])[:, None, None] / 255, (1, 32, 32, 1))
    )
    assert np.repeat(np.argmax(outputs, 1), 20).tolist() == expected


def test_a_saved_model():
    import tensorflow as tf

    keras_model().export("model", verbose=False)
    expected = reported("model")
    assert np.argmax(tf.saved_model.load("repaired").serve(X), 1).tolist() == expected


@pytest.mark.parametrize("weights_beside", [False, True])
def test_an_onnx_file(weights_beside):
    import onnx
    import onnxruntime

    model = onnx.load(onnx_model("model.onnx", VIEW))
    apart = {"save_as_external_data": weights_beside, "location": "m.data", "size_threshold": 0}
    onnx.save(model, "model.onnx", **apart)
    expected = reported("model.onnx")
    Path("m.data").unlink(missing_ok=True)
    outputs = onnxruntime.InferenceSession("repaired.onnx").run(None, {"x": X})
    assert outputs[0].argmax(1).tolist() == expected


def test_a_checkpoint_keeps_its_wrapping_and_all_but_its_head():
    import torch

    state = {f"module.{key}": each for key, each in torch_model().state_dict().items()}
    averaged = {key: each * 1.001 + 1e-3 for key, each in state.items()}
    torch.save({"model_ema": averaged, "model": state, "epoch": 3}, "last.pth")
    expected = reported(f"{__name__}:torch_model", weights="last.pth", trust=True)
    saved = torch.load("repaired.pth")
    (model := torch.nn.DataParallel(torch_model())).load_state_dict(saved["model"])
    assert (answers(model.module), saved["epoch"]) == (expected, 3)
    assert all(each.equal(saved["model_ema"][key]) for key, each in averaged.items())
    assert saved["model"]["module.0.weight"].equal(state["module.0.weight"])


def test_a_function_without_a_checkpoint_gives_a_state_dict():
    import torch

    expected = reported(f"{__name__}:torch_model", trust=True)
    (model := torch_model()).load_state_dict(torch.load("repaired.pt"))
    assert answers(model) == expected


def test_a_safetensors_file_of_half_precision():
    from safetensors.torch import load_file, save_file

    save_file(torch_model().bfloat16().state_dict(), "model.safetensors")
    expected = reported(f"{__name__}:torch_model", weights="model.safetensors", trust=True)
    (model := torch_model()).load_state_dict(saved := load_file("repaired.safetensors"))
    assert (answers(model), saved["2.weight"].element_size()) == (expected, 2)


def test_an_exported_program():
    import torch

    free = [{0: torch.export.Dim("batch")}]
    program = torch.export.export(torch_model(), (torch.tensor(X[:4]),), dynamic_shapes=free)
    torch.export.save(program, "model.pt2")
    expected = reported("model.pt2", trust=True)
    assert answers(torch.export.load("repaired.pt2").module()) == expected


@pytest.mark.parametrize(("source", "shard_size"), [("vit", "1KB"), ("hf:our/vit", "1GB")])
def test_a_folder_of_transformers(source, shard_size, monkeypatch):
    import torch
    import transformers as hf

    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "num_labels": 3}
    config = hf.ViTConfig(image_size=32, intermediate_size=8, initializer_range=0.3, **sizes)
    hf.ViTForImageClassification(config).save_pretrained("vit", max_shard_size=shard_size)
    hf.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained("vit")
    monkeypatch.setattr(hub, "pinned", lambda name: name)
    monkeypatch.setattr(hub, "snapshot", lambda name: Path("vit"))
    expected = reported(source, "images.npz")
    model = hf.AutoModelForImageClassification.from_pretrained("repaired")
    assert answers(model, IMAGES) == expected
    assert {f.name for f in Path("repaired").iterdir()} == {f.name for f in Path("vit").iterdir()}


def test_a_folder_with_an_adapter_gets_its_head_where_transformers_loads_it():
    import peft
    import torch
    import transformers as hf

    torch.manual_seed(0)
    config = hf.ViTConfig(image_size=32, **SIZES | {"initializer_range": 0.3})
    processor = hf.ViTImageProcessor(size={"height": 32, "width": 32})
    saved("vit", base := hf.ViTForImageClassification(config), processor)
    lora = peft.LoraConfig(r=2, target_modules="all-linear", modules_to_save=["classifier"])
    adapted = peft.get_peft_model(base, lora)
    adapted.classifier.modules_to_save.default.reset_parameters()
    adapted.save_pretrained("vit")
    expected = reported("vit", "images.npz")
    model = hf.AutoModelForImageClassification.from_pretrained("repaired")
    assert answers(model, IMAGES) == expected


def test_a_checkpoint_of_timm_gets_its_head_in_the_moving_average_that_timm_loads():
    import timm
    import torch

    def built(**options):
        return timm.create_model("test_resnet", num_classes=3, **options).eval()

    torch.manual_seed(0)
    torch.save({key: built().state_dict() for key in ("state_dict", "state_dict_ema")}, "last.pth")
    expected = reported("timm:test_resnet", "images.npz", weights="last.pth")
    assert answers(built(checkpoint_path="repaired.pth"), IMAGES) == expected


def test_a_live_module_is_copied_and_left_as_it_was():
    before = answers(model := torch_model())
    repaired = conceptviews.repair(conceptviews.extract(model, (X, VIEW.labels)))
    assert answers(repaired.applied_to(model)) == repaired.view.predictions.tolist() != before
    assert answers(model) == before
    model[2].reset_parameters()
    with pytest.raises(BadInput, match="The view is of another model"):
        repaired.applied_to(model)


def test_a_live_keras_model_is_copied_and_left_as_it_was():
    before = np.argmax((model := keras_model())(X), 1).tolist()
    repaired = conceptviews.repair(conceptviews.extract(model, (X, VIEW.labels)))
    after = np.argmax(repaired.applied_to(model)(X), 1).tolist()
    assert after == repaired.view.predictions.tolist() != before
    assert np.argmax(model(X), 1).tolist() == before


def tied_model():
    """Its head's weights also act earlier, so they cannot change alone."""
    from torch import nn

    first, head = nn.Linear(NEURONS, 3), torch_model()[2]
    first.weight, first.bias.data[:] = head.weight, 0
    (middle := nn.Linear(3, NEURONS, bias=False)).weight.data = head.weight.data.roll(1, 0).T / 9
    return nn.Sequential(first, nn.Tanh(), middle, nn.Tanh(), head)


def test_a_head_that_shares_its_weights_is_refused():
    pytest.importorskip("torch")
    with pytest.raises(BadInput, match="cannot be changed alone"):
        reported(f"{__name__}:tied_model", trust=True)
    repaired = conceptviews.repair(View(VIEW.activations, *VIEW.head, labels=VIEW.labels))
    with pytest.raises(BadInput, match="shares its weights"):
        repaired.applied_to(tied_model())


def test_a_live_keras_model_of_the_users_own_class_is_copied():
    import keras

    class Twice(keras.layers.Layer):
        factor = -1

        def call(self, x):
            return self.factor * x

    model = keras.Sequential([keras.Input((NEURONS,)), Twice(), keras.layers.Dense(3)])
    model.set_weights([VIEW.head.weights.T, VIEW.head.bias])
    model.layers[0].factor = 2
    repaired = conceptviews.repair(VIEW)
    outputs = repaired.applied_to(model)(VIEW.activations / 2)
    np.testing.assert_equal(np.argmax(outputs, 1), repaired.view.predictions)
