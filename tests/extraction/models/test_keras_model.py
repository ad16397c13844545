"""Files that Keras 2 itself writes, in the forms that transfer learning gives them."""

import numpy as np
import pytest

from tests.support.extraction import extract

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
    np.testing.assert_allclose(view.logits(slice(None)), model(X, training=False), atol=1e-3)
