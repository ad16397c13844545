"""Files that Keras itself writes, in the forms that tutorials give them."""

import numpy as np
import pytest

from conceptviews_shared.errors import BadInput
from tests.support.extraction import extract, write_images

pytestmark = [
    pytest.mark.xdist_group("extraction"),
    pytest.mark.filterwarnings("ignore:You are sav"),
]

X = np.random.default_rng(0).uniform(0, 255, (5, 8, 8, 3)).astype(np.float32)


def backbone(keras):
    image = keras.Input((8, 8, 3))
    features = keras.layers.BatchNormalization()(keras.layers.DepthwiseConv2D(3)(image))
    return keras.Model(image, keras.layers.SeparableConv2D(4, 3)(features))


def nested_sequentials(keras):
    augment = keras.Sequential([keras.layers.RandomFlip(input_shape=(8, 8, 3))])
    pooled = keras.Sequential([backbone(keras), keras.layers.GlobalAveragePooling2D()])
    head = keras.Sequential([keras.layers.Dense(5, "relu"), keras.layers.Dense(3)])
    return keras.Sequential([augment, pooled, head])


def with_preprocess_input(keras):
    image = keras.Input((8, 8, 3))
    features = backbone(keras)(keras.applications.resnet.preprocess_input(image), training=False)
    return keras.Model(image, keras.layers.Dense(3)(keras.layers.Flatten()(features)))


@pytest.mark.parametrize(
    ("build", "name"),
    [
        (nested_sequentials, "model.h5"),
        (nested_sequentials, "model.keras"),
        (with_preprocess_input, "model.h5"),
    ],
)
def test_a_keras_2_file_gives_the_logits_that_it_gave_there(tmp_path, build, name):
    import tf_keras

    (model := build(tf_keras)).save(tmp_path / name)
    np.savez(tmp_path / "x.npz", x=X)
    view = extract(tmp_path / name, tmp_path / "x.npz").view
    np.testing.assert_allclose(view.logits_of(slice(None)), model(X, training=False), atol=1e-3)


@pytest.fixture
def data(tmp_path):
    np.savez(tmp_path / "x.npz", x=X)
    return tmp_path / "x.npz"


def classifier(*layers):
    import keras

    return keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Rescaling(1 / 255), *layers])


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
@pytest.mark.parametrize("link", ["softmax", "log_softmax"])
def test_tensorflows_own_activations_load(tmp_path, data, name, link):
    import tensorflow as tf
    from keras import layers

    head = layers.Dense(3, getattr(tf.nn, link))
    (model := classifier(layers.Flatten(), layers.Dense(4, tf.nn.swish), head)).save(
        tmp_path / name
    )
    logits = extract(tmp_path / name, data).view.logits_of(slice(None))
    np.testing.assert_allclose(head.activation(logits), model(X), atol=1e-5)


def test_an_export_that_still_augments_is_refused_and_the_advice_works(tmp_path, data):
    import keras
    from keras import layers

    model = classifier(layers.RandomFlip(), layers.Flatten(), layers.Dense(3))
    model.export(tmp_path / "random", verbose=False)
    with pytest.raises(BadInput, match=r"augmentation .*training=False"):
        extract(tmp_path / "random", data)
    x = keras.Input((8, 8, 3))
    keras.Model(x, model(x, training=False)).export(tmp_path / "fixed", verbose=False)
    logits = extract(tmp_path / "fixed", data).view.logits_of(slice(None))
    np.testing.assert_allclose(logits, model(X, training=False), atol=1e-5)


@pytest.mark.parametrize("sequential", [False, True])
def test_a_file_that_keras_cannot_load_gets_plain_advice(tmp_path, data, sequential):
    import keras
    from keras import layers

    # Keras does not save the module `np` with the function.
    halve = layers.Lambda(lambda x: x * np.float32(0.5))
    model = classifier(halve, layers.Flatten(), layers.Dense(3))
    (model if sequential else keras.Model(model.inputs, model.outputs)).save(
        tmp_path / "model.keras"
    )
    with pytest.raises(BadInput, match=r"Keras cannot [^\x1b]*model\.export"):
        extract(tmp_path / "model.keras", data, trust=True)


def test_a_registered_layer_is_named_as_missing_code(tmp_path, data):
    import keras

    @keras.saving.register_keras_serializable("tests")
    class Own(keras.layers.Flatten):
        pass

    classifier(Own(), keras.layers.Dense(3)).save(tmp_path / "model.h5")
    with pytest.raises(BadInput, match="needs the code of tests>Own"):
        extract(tmp_path / "model.h5", data)


@pytest.mark.filterwarnings("ignore:You are using a softmax")
def test_a_softmax_over_one_output_is_not_taken_for_a_sigmoid(tmp_path, data):
    from keras import layers

    classifier(layers.Flatten(), layers.Dense(1, "softmax")).save(tmp_path / "model.keras")
    with pytest.raises(BadInput, match="softmax over one output"):
        extract(tmp_path / "model.keras", data)


def test_a_model_of_integers_is_never_fed_rounded_pixels(tmp_path):
    import keras

    layers = [keras.layers.Rescaling(1 / 255), keras.layers.Flatten(), keras.layers.Dense(2)]
    model = keras.Sequential([keras.Input((8, 8, 3), dtype="uint8"), *layers])
    model.layers[-1].bias.assign([1000, 0])  # It collapses, so other ranges are tried.
    model.save(file := tmp_path / "model.keras")
    data = write_images(tmp_path / "data", {"a": (200, 0, 0), "b": (0, 0, 200)}, count=20)
    assert "No other common pixel range" in extract(file, data).notice("collapsed")
    with pytest.raises(BadInput, match=r"takes whole numbers \(uint8\).* from 0 to 0\.8"):
        extract(file, data, pixel_range="0..1")
