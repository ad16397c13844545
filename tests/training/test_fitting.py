import colorsys
from itertools import islice

import numpy as np
import pytest

from conceptviews.training.designs import Design, Schedule
from conceptviews.training.rows import LabelledRows
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.storage.store import ROOT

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


def test_a_damaged_checkpoint_means_starting_again(tmp_path):
    context = StepContext(store := FolderStore(tmp_path), Settings(), tmp_path, "ab" * 32, print)
    context.save_checkpoint(b"weights")
    assert context.checkpoint() == b"weights"
    (saved,) = store.entries(f"{ROOT}/checkpoints")
    whole = store.read_bytes(saved.key)
    for damaged in (b"", whole[:-1], b"?" + whole[1:]):
        store.write_bytes(saved.key, damaged)
        assert context.checkpoint() is None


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
    design = Design(architecture=architecture, neurons=neurons, activation="tanh")
    assert design.dense_layers == widths
