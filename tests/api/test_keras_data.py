"""A Keras model takes the data that it was fitted on."""

import numpy as np
import pytest
from PIL import Image

from conceptviews import BadInput, extract
from tests.support.extraction import BLUE, GREEN, RED, write_images

pytestmark = pytest.mark.xdist_group("extraction")
COLOURS = {"red": RED, "green": GREEN, "blue": BLUE}


@pytest.fixture
def model():
    """It names an image's strongest channel, in the sorted order of the colours."""
    import keras

    layers = [keras.Input((8, 8, 3)), keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(3)]
    (model := keras.Sequential(layers)).set_weights([np.eye(3)[::-1], np.zeros(3)])
    return model


@pytest.mark.parametrize("labels", ["int", "categorical"])
def test_a_shuffled_tf_data_set_keeps_its_labels_and_class_names(model, tmp_path, labels):
    from keras.utils import image_dataset_from_directory

    write_images(tmp_path, COLOURS, count=4)
    data = image_dataset_from_directory(
        tmp_path, label_mode=labels, image_size=(8, 8), batch_size=5
    )
    view = extract(model, data)
    assert (len(view), view.accuracy, view.classes) == (12, 1, ("blue", "green", "red"))
    with pytest.raises(BadInput, match="repeats without end"):
        extract(model, data.repeat())
    with pytest.raises(BadInput, match="must come in batches"):
        extract(model, data.unbatch().map(lambda x, y: (x, 0)))


def test_a_py_dataset_and_a_list_of_images_give_what_their_array_does(model):
    import keras

    images = [Image.new("RGB", (8, 8), colour) for colour in COLOURS.values()]
    x, y = np.stack(images), np.array([2, 1, 0])

    class Batches(keras.utils.PyDataset):
        def __len__(self):
            return 2

        def __getitem__(self, at):
            return x[2 * at :][:2], y[2 * at :][:2]

    for data in (Batches(), (images, y)):
        view = extract(model, data)
        np.testing.assert_array_equal(view.activations, extract(model, x).activations)
        assert view.accuracy == 1
