"""Set ALL_ARCHITECTURES=1 to check all 24 of the paper's architectures, and not a few."""

import inspect
import os

import numpy as np
import pytest
import yaml

from conceptviews.extraction.data.preprocessing import DEFAULTS, rescaled
from conceptviews.extraction.forward import checked_activations
from conceptviews.extraction.models.network import LoadOptions
from conceptviews.registry import parse_job
from conceptviews_shared.errors import BadInput
from conceptviews_shared.settings import Settings
from tests.support.extraction import extract
from tests.support.reference_data import PROJECT

pytestmark = pytest.mark.xdist_group("extraction")

SWEEP = parse_job(yaml.safe_load((PROJECT / "jobs" / "imagenet-sweep.yaml").read_text()))
PAPER = [model.source.model.removeprefix("keras:") for model in SWEEP.models]
# A 1 × 1 convolution, a dense layer straight after pooling, and one after dropout and swish.
DIFFERENT_HEADS = ["MobileNet", "MobileNetV2", "EfficientNetB0"]


def test_the_job_file_holds_the_papers_24_models():
    from conceptviews.extraction.models.tensorflow.keras_models import architecture

    assert len({architecture(name) for name in PAPER}) == 24


@pytest.mark.parametrize("name", PAPER if os.environ.get("ALL_ARCHITECTURES") else DIFFERENT_HEADS)
def test_an_architecture_with_random_weights_passes_the_self_check(name, tmp_path):
    import keras

    from conceptviews.extraction.models.tensorflow import keras_models

    keras.backend.clear_session()
    model = keras_models.architecture(name)(weights=None)
    random = np.random.default_rng(0)
    # As initialised, deep networks give every class 1/1000, and any view would pass.
    for weight in model.weights:
        if weight.name in ("beta", "bias"):
            weight.assign(random.normal(0, 0.1, weight.shape))
    kernel, bias = model.weights[-2:]
    network = keras_models.published_network(name, model, LoadOptions(name, tmp_path, Settings()))
    image = random.uniform(-1, 1, (1, *network.preprocessing.size, 3))
    activations, _, error, _ = checked_activations(network, image)
    assert error < 1e-4
    assert np.std(activations @ network.head.weights.T) > 1e-3
    np.testing.assert_array_equal(network.head.weights, np.squeeze(kernel.numpy()).T)
    np.testing.assert_array_equal(network.head.bias, bias.numpy())
    assert network.head.last_map.activation in ("relu", "relu6", "swish")


def test_every_keras_classifier_is_fed_as_its_own_preprocess_input_would():
    import keras

    from conceptviews.extraction.models.tensorflow import keras_models

    pixels = np.random.default_rng(0).integers(256, size=(1, 4, 4, 3))
    names = [name for name in dir(keras.applications) if name[0].isupper()]
    assert len(names) >= 38
    for name in names:
        family = inspect.getmodule(keras_models.architecture(name))
        expected = family.preprocess_input(pixels.astype(np.float32))
        how = keras_models.pixel_values(name).over(DEFAULTS)
        np.testing.assert_allclose(rescaled(pixels, how), expected, atol=1e-4, err_msg=name)


def test_an_unknown_name_gets_the_list(reference):
    with pytest.raises(BadInput, match=r"keras:ResNet51: no such model.*ResNet50"):
        extract("keras:ResNet51", reference / "models" / "cifar10-sample")
