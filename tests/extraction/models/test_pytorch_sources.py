"""Architectures, checkpoints, exports and functions."""

import argparse
import subprocess
import sys

import numpy as np
import pytest

import conceptviews
from conceptviews_shared.errors import BadInput
from tests.support.extraction import BLUE, RED, extract, without_tensorflow, write_images

pytestmark = [
    pytest.mark.xdist_group("pytorch"),
    pytest.mark.filterwarnings("ignore:Objects whose", "ignore:The model seems"),
]
X = np.random.default_rng(0).normal(size=(4, 3, 32, 32)).astype(np.float32)
SMALL = {"img_size": 32, "depth": 2}
ARCHITECTURES = {
    "timm:resnet10t": {},
    "timm:efficientnet_b0": {},
    "timm:mobilenetv3_small_050": {},
    "timm:convnext_atto": {},
    "timm:dla46_c": {},  # Its head is a 1 × 1 convolution.
    "timm:vit_tiny_patch16_224": SMALL,
    "timm:swin_tiny_patch4_window7_224": {"img_size": 32, "embed_dim": 24, "window_size": 2},
    "timm:xcit_nano_12_p16_224": SMALL,
    "timm:mobilevit_xxs": {},
    "torchvision:resnet18": {},
    "torchvision:densenet121": {},
    "torchvision:shufflenet_v2_x0_5": {},
    "torchvision:mobilenet_v3_small": {},
}


def built(name, **options):
    import timm
    import torch
    import torchvision

    torch.manual_seed(0)
    library, _, architecture = name.partition(":")
    build = timm.create_model if library == "timm" else torchvision.models.get_model
    return stirred(build(architecture, num_classes=5, **options))


def stirred(model):
    """As initialised, many give every image the same logits, and any view would pass."""
    import torch

    for each in model.requires_grad_(False).modules():
        if isinstance(each, torch.nn.BatchNorm2d):
            each.momentum = 1
    for weights in model.parameters():
        weights += 0.02 * torch.randn_like(weights)
    model(torch.tensor(X))
    return model.eval()


def logits(model):
    import torch

    return model(torch.tensor(X)).numpy()


def assert_reproduced(view, model):
    expected = logits(model)
    assert expected.std(axis=0).min() > 1e-3
    np.testing.assert_allclose(view.logits, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_an_architecture_with_random_weights_passes_the_self_check(name):
    view = conceptviews.extract(model := built(name, **ARCHITECTURES[name]), X)
    assert view.weights is not None
    assert_reproduced(view, model)


def test_torchvisions_transformers_pass_too_and_their_inner_layers_are_read_by_channel():
    from torchvision import models

    vit = stirred(models.VisionTransformer(32, 8, 2, 2, 12, 16, num_classes=5))
    swin = stirred(models.SwinTransformer([4, 4], 6, [1, 1], [2, 2], [2, 2], num_classes=5))
    for model, at in [(vit, "encoder.layers.encoder_layer_0"), (swin, "features.3")]:
        assert_reproduced(view := conceptviews.extract(model, X), model)
        assert view.weights.shape == (5, 12) == (5, conceptviews.extract(model, X, at).neurons)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("timm:deit_tiny_distilled_patch16_224", SMALL, "combines the outputs of head, head_dist"),
        ("torchvision:squeezenet1_1", {}, "classifier.1, is followed by relu"),
    ],
)
def test_an_architecture_without_a_linear_head_says_why(name, options, cause):
    with pytest.warns(UserWarning, match=cause):
        view = conceptviews.extract(model := built(name, **options), X)
    np.testing.assert_allclose(view.logits, logits(model), atol=1e-5)


@pytest.mark.parametrize("name", ["timm:mobilenetv3_small_050", "torchvision:shufflenet_v2_x0_5"])
def test_a_checkpoint_is_read_however_it_was_wrapped(tmp_path, name):
    import torch
    from safetensors.torch import save_file

    def under(prefix, scale=1):
        return {prefix + key: scale * value for key, value in model.state_dict().items()}

    model = built(name)
    extras = {"epoch": 3, "best": np.float64(0.9), "args": argparse.Namespace(rate=0.1)}
    checkpoints = {
        "plain.pt": under(""),
        "lightning.ckpt": {
            "state_dict": under("model._orig_mod.") | {"loss.weight": torch.ones(5)}
        },
        # Only timm's own loader prefers the moving average.
        "script.pth.tar": {
            "model_ema": under("", 1 if name.startswith("timm") else 2),
            "model": under("module.", 2 if name.startswith("timm") else 1),
            **extras,
        },
    }
    for file, content in checkpoints.items():
        torch.save(content, tmp_path / file)
    save_file(under(""), tmp_path / "weights.safetensors")
    for file in [*checkpoints, "weights.safetensors"]:
        assert_reproduced(conceptviews.extract(name, X, weights=tmp_path / file), model)


class Payload:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return open, (self.marker, "w")


def test_a_checkpoint_never_runs_code_and_must_be_of_its_architecture(tmp_path):
    import torch

    name, file = "timm:mobilenetv3_small_050", tmp_path / "weights.pt"
    own = built(name).state_dict()
    faults = {
        r"would run (_?io|builtins)\.open": {"model": own, "x": Payload(str(tmp_path / "ran"))},
        "it lacks conv_head.bias": {k: v for k, v in own.items() if k != "conv_head.bias"},
        "it also has blocks.9.weight": own | {"blocks.9.weight": torch.ones(1)},
        "other shapes for conv_stem.weight": own | {"conv_stem.weight": torch.ones(16, 3, 5, 5)},
    }
    for cause, content in faults.items():
        torch.save(content, file)
        with pytest.raises(BadInput, match=f"weights.pt for {name}: .*{cause}"):
            conceptviews.extract(name, X, weights=file, trust=True)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(BadInput, match="Give it as --weights"):
        conceptviews.extract(file, X)
    with pytest.raises(BadInput, match="--device cuda:63: PyTorch sees no such device"):
        conceptviews.extract("timm:resnet18.a1_in1k", X, device="cuda:63")


PROGRAM = """
import torch
from torchvision import transforms

def network():
    layers = [torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.AdaptiveAvgPool2d(1)]
    return torch.nn.Sequential(*layers, torch.nn.Flatten(), torch.nn.Linear(4, 2))

def with_transform():
    return network(), transforms.ToTensor()
"""


def network():
    exec(PROGRAM, names := {})
    return names["network"]()


@pytest.mark.parametrize("free", [False, True])
def test_an_exported_program_needs_trust_and_then_gives_any_layer(tmp_path, free):
    import torch

    model, file, example = stirred(network()), tmp_path / "model.pt2", (torch.tensor(X[:3]),)
    shapes = ({0: torch.export.Dim("n")},) if free else None
    torch.export.save(torch.export.export(model, example, dynamic_shapes=shapes), file)
    np.savez(data := tmp_path / "x.npz", x=X)
    with pytest.raises(BadInput, match="--trust; a server never does"):
        extract(file, data)
    result = extract(file, data, trust=True)
    assert_reproduced(result.view, model)
    assert result.summary.last_map.layer == "4"
    inner = extract(file, data, trust=True, at="0").view.activations
    np.testing.assert_allclose(inner, logits(model[0]).mean((2, 3)), atol=1e-5)
    torch.export.save(torch.export.export(model.train(), example), file)
    with pytest.raises(BadInput, match="exported in training mode"):
        extract(file, data, trust=True)


def test_a_function_may_flatten_with_view_and_take_a_data_set(monkeypatch):
    import torch

    class Flattening(torch.nn.Sequential):
        def forward(self, x):
            return self[1](self[0](x).view(-1, 32))

    model = stirred(Flattening(torch.nn.Conv2d(3, 2, 8, 8), torch.nn.Linear(32, 3)))
    monkeypatch.setitem(sys.modules, "nets", argparse.Namespace(build=lambda: model))
    for data in (X, torch.utils.data.TensorDataset(torch.tensor(X))):
        assert_reproduced(conceptviews.extract("nets:build", data, trust=True), model)


def test_the_command_compares_checkpoints_of_a_function_without_tensorflow(tmp_path, monkeypatch):
    import torch

    (tmp_path / "nets.py").write_text(PROGRAM)
    without_tensorflow(tmp_path, monkeypatch)
    write_images(tmp_path / "data", {"blue": BLUE, "red": RED})
    models = {epoch: stirred(network()) for epoch in ("early", "late")}
    for epoch, model in models.items():
        torch.save(model.state_dict(), tmp_path / f"{epoch}.pt")
    with pytest.raises(BadInput, match=r"names a function.*--trust"):
        extract("nets:with_transform", tmp_path / "data")

    command = (
        "analyze --model nets:with_transform --weights early.pt --weights late.pt --trust "
        "--data data --out out"
    )
    subprocess.run(
        [sys.executable, "-P", "-m", "conceptviews", *command.split()], cwd=tmp_path, check=True
    )

    for epoch, model in models.items():
        view = conceptviews.View.load(tmp_path / "out" / epoch / "view.npz")
        np.testing.assert_array_equal(view.weights, model[-1].weight)
