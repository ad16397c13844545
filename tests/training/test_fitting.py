import colorsys
from itertools import islice

import numpy as np
import pytest

from conceptviews.training.designs import Design, Schedule
from conceptviews.training.rows import LabelledRows

pytestmark = pytest.mark.xdist_group("training")


def trainer(design, shape, **schedule):
    from conceptviews.training.fitting import Trainer

    rows = np.random.default_rng(0).integers(0, 256, (24, *shape), dtype=np.uint8)
    examples = LabelledRows(rows, np.arange(24), np.arange(24) % 3)
    return Trainer(design, Schedule(**schedule), examples, classes=3, seed=1)


@pytest.mark.parametrize("stop", [2, 7])
def test_a_resumed_run_ends_with_the_same_weights(stop):
    """Stopped within an epoch, before and after the class codes are fixed."""
    design = Design(architecture="small", neurons=8, activation="tanh", faithful=True)
    whole, resumed = (trainer(design, (5,), epochs=4, batch_size=8) for _ in range(2))
    batches = whole.run()
    list(islice(batches, stop))
    resumed.resume(whole.checkpoint())
    assert len(list(batches)) == len(list(resumed.run())) == 12 - stop
    np.testing.assert_array_equal(whole.losses, resumed.losses)
    for first, second in zip(
        whole.network.model.weights, resumed.network.model.weights, strict=True
    ):
        np.testing.assert_array_equal(first.numpy(), second.numpy())


def test_a_damaged_checkpoint_means_starting_again():
    fresh = trainer(Design(architecture="small", neurons=2, activation="tanh"), (5,))
    fresh.updates = 3
    whole, fresh.updates = fresh.checkpoint(), 0
    for damaged in (b"", whole[:1000], bytes(len(whole)), whole[:1000] + b"?" + whole[1001:]):
        fresh.resume(damaged)
        assert fresh.updates == 0
    fresh.resume(whole)
    assert fresh.updates == 3


def test_the_papers_recipe_builds_the_papers_baseline():
    import keras

    design = Design(architecture="baseline", neurons=16, activation="tanh")
    model = trainer(design, (100, 100, 3), recipe="paper").network.model
    shapes = [tuple(weight.shape) for weight in model.weights]
    assert shapes == [
        *[
            (5, 5, 4, 16),
            (16,),
            (5, 5, 16, 32),
            (32,),
            (5, 5, 32, 64),
            (64,),
            (5, 5, 64, 128),
            (128,),
        ],
        *[(6 * 6 * 128, 1024), (1024,), (1024, 128), (128,), (128, 16), (16,), (16, 3)],
    ]
    convolution = next(each for each in model.layers if isinstance(each, keras.layers.Conv2D))
    channels = keras.Model(model.input, convolution.input)(
        np.full((1, 100, 100, 3), [204, 102, 51])
    )
    expected = [*colorsys.rgb_to_hsv(0.8, 0.4, 0.2), 0.299 * 0.8 + 0.587 * 0.4 + 0.114 * 0.2]
    np.testing.assert_allclose(channels[0, 0, 0], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("architecture", "neurons", "widths"),
    [
        ("head", 32, [1024, 256, 32]),
        ("head", 16, [1024, 256, 32, 16]),
        ("baseline-head", 32, [1024, 128, 32]),
        ("baseline-head", 512, [1024, 512, 512]),
    ],
)
def test_dense_layers_have_the_papers_widths(architecture, neurons, widths):
    from conceptviews.training.networks import dense_layers

    assert (
        dense_layers(Design(architecture=architecture, neurons=neurons, activation="tanh"))
        == widths
    )
