"""Each way to a heat map finds a red square, in models whose first neuron is built to see red."""

import numpy as np
import onnx
import pytest

import conceptviews
from conceptviews.extraction.heat.images import hide_cells
from conceptviews.extraction.models.network import LoadOptions
from conceptviews.extraction.models.onnx_graph import onnx_network
from conceptviews.extraction.models.sources import load_file
from conceptviews.extraction.second_pass import SecondPass, as_one
from conceptviews_shared.settings import Settings
from tests.support.extraction import write_onnx
from tests.support.heat import (
    CELL,
    CELLS,
    HEIGHT,
    WIDTH,
    maps_of,
    peak_cell,
    red_seeing_model,
    with_red_squares,
)

X = with_red_squares()
# Each channel of the feature map is a cell's mean of one colour.
KERNEL = np.eye(3)[:, :, None, None] * np.ones((CELL, CELL)) / CELL**2
MAP = X.reshape(len(X), 3, HEIGHT // CELL, CELL, WIDTH // CELL, CELL).mean(axis=(3, 5))
POSITIONS = MAP[0, 0].size


@pytest.fixture
def asked(tmp_path):
    return lambda **options: LoadOptions("model", tmp_path, Settings(), **options)


@pytest.fixture
def onnx_model(tmp_path, asked):
    def build(*middle, batch="n", **options):
        nodes = [
            ("Conv", ["x", "kernel"], "map", {"strides": [CELL, CELL]}),
            *middle,
            ("MatMul", ["neurons", "eye"], "y", {}),
        ]
        sums = np.repeat(np.eye(3), POSITIONS, axis=0)
        constants = {"kernel": KERNEL, "eye": np.eye(3), "sums": sums}
        path = write_onnx(tmp_path / "m.onnx", nodes, [batch, *X.shape[1:]], constants)
        return onnx_network(onnx.load(path), asked(**options))

    return build


AVERAGED = [("GlobalAveragePool", ["map"], "pooled", {}), ("Flatten", ["pooled"], "neurons", {})]
FLATTENED = [
    ("Flatten", ["map"], "flat", {}),
    ("MatMul", ["flat", "sums"], "summed", {}),
    ("Relu", ["summed"], "neurons", {}),
]


def finds_the_squares(network, method, x=X):
    used, maps = maps_of(network, x)
    assert (used, [peak_cell(each.values) for each in maps.values()]) == (method, CELLS)


def is_exact(network, x=X):
    direction = [2.0, -1.0, 0.5]
    method, maps = maps_of(network, x, direction)
    above_usual = MAP - MAP.mean(axis=(0, 2, 3), keepdims=True)
    expected = np.einsum("ncyx,c->nyx", above_usual, direction).clip(min=0)
    assert method == "exact"
    np.testing.assert_allclose(
        [each.values for each in maps.values()],
        expected / expected.max(axis=(1, 2), keepdims=True),
        atol=1e-4,
    )


@pytest.mark.parametrize("options", [{}, {"batch": 2}, {"at": "map"}])
def test_an_onnx_map_is_exact_after_average_pooling(onnx_model, options):
    is_exact(onnx_model(*AVERAGED, **options))


@pytest.mark.parametrize("batch", ["n", 2])
def test_without_it_the_last_feature_map_is_hidden_cell_by_cell(onnx_model, batch):
    network = onnx_model(*FLATTENED, batch=batch)
    finds_the_squares(network, "occlusion")
    assert np.shape(maps_of(network, X)[1][0].values) == MAP.shape[2:]


def test_a_cause_is_found_though_any_part_of_it_would_do():
    places = np.arange(16).reshape(4, 4)
    marked = np.isin(places, [2, 3, 6])
    (found,) = hide_cells(marked.reshape(16, 1) * 1.0, places, lambda b: b.max(axis=1), 4, 1)
    assert np.array_equal(found > 0, marked)


def test_max_pooling_is_not_called_exact(onnx_model):
    finds_the_squares(
        onnx_model(("GlobalMaxPool", ["map"], "pooled", {}), AVERAGED[1]), "occlusion"
    )


def test_a_model_with_two_maps_has_its_pixels_hidden_within_a_budget(onnx_model):
    network = onnx_model(
        ("GlobalAveragePool", ["map"], "late", {}),
        ("GlobalAveragePool", ["x"], "early", {}),
        ("Add", ["late", "early"], "pooled", {}),
        AVERAGED[1],
    )
    finds_the_squares(network, "occlusion")
    assert list(maps_of(network, X, most=2)[1]) == [0, 1]
    assert maps_of(network, X, most=0) == (None, {})


def test_a_trained_head_is_traced_through_its_backbone(onnx_model, tmp_path, asked):
    nodes = [("Tanh", ["x"], "neurons", {}), ("MatMul", ["neurons", "eye"], "y", {})]
    path = write_onnx(tmp_path / "head.onnx", nodes, ["n", 3], {"eye": np.eye(3)})
    backbone, head = onnx_model(*AVERAGED), onnx_network(onnx.load(path), asked())
    finds_the_squares(as_one([backbone, head]), "occlusion", 10 * X)


def test_an_image_that_comes_back_changed_gets_no_map(onnx_model):
    augmented = X.copy()
    augmented[1] *= 1.5
    assert list(maps_of(onnx_model(*AVERAGED), X, again=augmented)[1]) == [0, 2]


@pytest.mark.xdist_group("tensorflow")
def test_keras_models(asked):
    import keras

    from conceptviews.extraction.models.tensorflow.keras_models import keras_network

    def network(*middle):
        cells = keras.layers.AveragePooling2D(CELL)
        layers = [keras.Input((HEIGHT, WIDTH, 3)), cells, *middle, keras.layers.Dense(2)]
        return keras_network(keras.Sequential(layers), asked())

    x = np.moveaxis(X, 1, -1)
    is_exact(network(keras.layers.GlobalAveragePooling2D()), x)
    sums = keras.initializers.Constant(np.tile(np.eye(3), (POSITIONS, 1)))
    dense = keras.layers.Dense(3, "relu", kernel_initializer=sums)
    finds_the_squares(network(keras.layers.Flatten(), dense), "occlusion", x)


@pytest.mark.xdist_group("pytorch")
class TestPyTorch:
    @pytest.fixture
    def network(self, asked):
        import torch

        from conceptviews.extraction.models.pytorch.running import torch_network

        class Model(torch.nn.Module):
            def __init__(self, pool):
                super().__init__()
                self.cells = torch.nn.Conv2d(3, 3, CELL, CELL, bias=False).requires_grad_(False)
                self.cells.weight[:] = torch.tensor(KERNEL)
                self.pool, self.head = pool, torch.nn.Linear(3, 2)

            def forward(self, x):
                return self.head(self.pool(self.cells(x)))

        return lambda pool: torch_network(Model(pool), asked(), X)

    def test_a_mean_of_cells_or_of_tokens_is_exact(self, network):
        is_exact(network(lambda cells: cells.mean((2, 3))))
        is_exact(network(lambda cells: cells.flatten(2).transpose(1, 2).mean(1)))

    def test_gradients_pass_through_later_layers_and_leave_no_trace(self, network):
        traced = network(lambda cells: (4 * cells.mean((2, 3))).tanh())
        finds_the_squares(traced, "gradient")
        assert [each.grad for each in traced.module.parameters()] == [None] * 3
        assert traced.module.training

    def test_a_class_token_is_traced_to_the_patches_that_it_attends_to(self, network):
        import torch

        attention = torch.nn.MultiheadAttention(3, 1, bias=False, batch_first=True)
        attention.in_proj_weight.data = torch.eye(3).repeat(3, 1)
        attention.out_proj.weight.data = torch.eye(3)

        def class_token(cells):
            tokens = torch.cat([cells.new_ones(len(cells), 1, 3), cells.flatten(2).mT], dim=1)
            return attention(tokens, tokens, tokens)[0][:, 0]

        finds_the_squares(network(class_token), "gradient")

    def test_a_model_without_gradients_has_its_pixels_hidden(self, network):
        finds_the_squares(network(lambda cells: cells.amax((2, 3)).detach()), "occlusion")


@pytest.mark.xdist_group("tensorflow")
@pytest.mark.parametrize(
    ("name", "side", "cells"), [("vww_96.h5", 96, 3), ("pretrainedResnet.h5", 32, 8)]
)
def test_published_keras_models_are_traced_exactly(reference, asked, name, side, cells):
    x = np.random.default_rng(0).random((2, side, side, 3), np.float32)
    method, maps = maps_of(load_file(reference / "models" / name, asked()), x)
    assert (method, np.shape(maps[0].values)) == ("exact", (cells, cells))


def test_the_second_pass_answers_as_the_view_does_and_takes_changed_inputs(tmp_path):
    np.savez(tmp_path / "x.npz", x=(x := with_red_squares()))
    view = conceptviews.extract(model := red_seeing_model(tmp_path / "m.onnx"), tmp_path / "x.npz")
    network = load_file(model, LoadOptions("m", tmp_path, Settings()))
    again = SecondPass(network, view, lambda rows: zip(rows, x[rows], strict=True))
    np.testing.assert_allclose(again.logits(x), view.logits, atol=1e-6)
    assert again.predict([each[::-1] for _, each in again.inputs([0, 2])]).tolist() == [2, 2]
