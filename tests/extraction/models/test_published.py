"""Set ALL_ARCHITECTURES=1 to check all 24 of the paper's architectures, and not a few."""

import inspect
import os
import zipfile

import numpy as np
import pytest
import yaml

from conceptviews.extraction.data.preprocessing import DEFAULTS, rescaled
from conceptviews.extraction.forward import checked_activations
from conceptviews.extraction.models.network import Request
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.jobs import parse_job
from conceptviews_shared.runtime.settings import Settings
from tests.support.extraction import extract
from tests.support.reference_data import PROJECT

pytestmark = pytest.mark.xdist_group("extraction")

SWEEP = parse_job(yaml.safe_load((PROJECT / "jobs" / "imagenet-sweep.yaml").read_text()))
PAPER = [model.source.model.removeprefix("keras:") for model in SWEEP.models]
# A 1 × 1 convolution, a dense layer straight after pooling, and one after dropout and swish.
DIFFERENT_HEADS = ["MobileNet", "MobileNetV2", "EfficientNetB0"]


def test_the_job_file_holds_the_papers_24_models():
    from conceptviews.extraction.models.applications import architecture

    assert len({architecture(name) for name in PAPER}) == 24


@pytest.mark.parametrize("name", PAPER if os.environ.get("ALL_ARCHITECTURES") else DIFFERENT_HEADS)
def test_an_architecture_with_random_weights_passes_the_self_check(name, tmp_path):
    import keras

    from conceptviews.extraction.models import applications

    keras.backend.clear_session()
    model = applications.architecture(name)(weights=None)
    random = np.random.default_rng(0)
    # As initialised, deep networks give every class 1/1000, and any view would pass.
    for weight in model.weights:
        if weight.name in ("beta", "bias"):
            weight.assign(random.normal(0, 0.1, weight.shape))
    kernel, bias = model.weights[-2:]
    network = applications.published_network(name, model, Request(name, tmp_path, Settings()))
    image = random.uniform(-1, 1, (1, *network.preprocessing.size, 3))
    activations, error = checked_activations(network, image)
    assert error < 1e-4
    assert np.std(activations @ network.head.weights.T) > 1e-3
    np.testing.assert_array_equal(network.head.weights, np.squeeze(kernel.numpy()).T)
    np.testing.assert_array_equal(network.head.bias, bias.numpy())
    assert network.head.last_map.activation in ("relu", "relu6", "swish")


def test_every_keras_classifier_is_fed_as_its_own_preprocess_input_would():
    import keras

    from conceptviews.extraction.models import applications

    pixels = np.random.default_rng(0).integers(256, size=(1, 4, 4, 3))
    names = [name for name in dir(keras.applications) if name[0].isupper()]
    assert len(names) >= 38
    for name in names:
        family = inspect.getmodule(applications.architecture(name))
        expected = family.preprocess_input(pixels.astype(np.float32))
        how = applications.pixel_values(name).over(DEFAULTS)
        np.testing.assert_allclose(rescaled(pixels, how), expected, atol=1e-4, err_msg=name)


def test_an_unknown_name_gets_the_list(reference):
    with pytest.raises(BadInput, match=r"keras:ResNet51: no such model.*ResNet50"):
        extract("keras:ResNet51", reference / "models" / "cifar10-sample")


@pytest.mark.parametrize(("name", "every"), [("resnet18", 20), ("resnet50", 100)])
def test_a_timm_resnet_gives_pytorchs_view_of_some_of_imagenet(reference, tmp_path, name, every):
    expected = np.load(reference / "views" / f"{name}.npz")
    with (
        zipfile.ZipFile(reference / "imagenet-1000.zip") as whole,
        zipfile.ZipFile(tmp_path / "some.zip", "w") as some,
    ):
        for image in expected["objects"][::every]:
            some.writestr(image, whole.read(f"imagenet-1000/{image}"))
    result = extract(f"hf:timm/{name}.a1_in1k", tmp_path / "some.zip")
    activations = expected["activations"][::every]
    logits = activations @ expected["weights"].T + expected["bias"]
    np.testing.assert_array_equal(result.view.predictions, logits.argmax(axis=1))
    # The reference differs slightly for the rare side that floating point rounds down to 234.
    assert np.mean(np.abs(result.view.activations - activations).max(axis=1) < 1e-3) >= 0.9
    np.testing.assert_array_equal(result.view.weights, expected["weights"])
    np.testing.assert_array_equal(result.view.labels, expected["labels"][::every])
    assert result.view.classes == tuple(expected["classes"])
    assert (result.summary.preprocessing.crop, result.summary.labels.method) == (0.95, "id")


def test_a_transformers_vit_is_fed_as_its_processor_says_and_knows_its_classes(reference, tmp_path):
    with (
        zipfile.ZipFile(reference / "imagenet-1000.zip") as whole,
        zipfile.ZipFile(tmp_path / "two.zip", "w") as two,
    ):
        two.writestr("Tench/1.jpg", whole.read("imagenet-1000/n01440764/tench.jpg"))
        two.writestr("goldfish/1.jpg", whole.read("imagenet-1000/n01443537/goldfish.jpg"))
    result = extract("hf:google/vit-base-patch16-224", tmp_path / "two.zip")
    assert (result.accuracy, result.view.classes[:2]) == (1, ("tench", "goldfish"))
    fed = result.summary.preprocessing
    assert (fed.crop, fed.pixel_range, fed.mean, fed.std) == (None, (0, 1), (0.5,) * 3, (0.5,) * 3)
