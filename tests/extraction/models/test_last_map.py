import numpy as np
import pytest

import conceptviews
from conceptviews_shared.errors import BadInput
from tests.support.extraction import extract, write_onnx

pytestmark = pytest.mark.xdist_group("extraction")

X = np.random.default_rng(0).normal(size=(9, 4, 4, 3)).astype(np.float32)


@pytest.fixture
def analysed(tmp_path):
    def run(model, **options):
        np.savez(tmp_path / "x.npz", x=X)
        model.save(tmp_path / "model.keras")
        return extract(tmp_path / "model.keras", tmp_path / "x.npz", **options)

    return run


def network(*top):
    """A nested backbone of five neurons, then the layers that `top` describes."""
    import keras

    keras.utils.set_random_seed(0)
    backbone = keras.Sequential(
        [keras.Input((4, 4, 3)), keras.layers.Conv2D(5, 2, activation="swish")]
    )
    layers = [getattr(keras.layers, kind)(*arguments) for kind, *arguments in top]
    model = keras.Sequential([keras.Input((4, 4, 3)), backbone, *layers])
    model.set_weights([np.random.default_rng(0).uniform(0.1, 1, w.shape) for w in model.weights])
    return model


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


POOL = ("GlobalAveragePooling2D",)


@pytest.mark.parametrize(
    "top",
    [
        [POOL, ("Dropout", 0.5), ("Dense", 3), ("Softmax",)],
        [POOL, ("Reshape", (1, 1, 5)), ("Conv2D", 3, 1), ("Flatten",), ("Activation", "softmax")],
        [("Conv2D", 3, 1), POOL, ("Softmax",)],
        [POOL, ("Dense", 3), ("BatchNormalization",), ("Rescaling", 0.5, 1), ("Softmax",)],
    ],
    ids=["dropout", "1x1 convolution", "pooling last", "batch norm and temperature"],
)
def test_the_view_of_a_model_that_was_never_called_gives_its_probabilities(analysed, top):
    result = analysed(model := network(*top))
    np.testing.assert_allclose(softmax(result.view.logits_of(slice(None))), model(X), atol=1e-5)
    pooled = np.mean(model.layers[0](X), axis=(1, 2))
    np.testing.assert_allclose(result.view.activations, pooled, atol=1e-5)
    assert result.summary.last_map.activation == "swish"


def test_a_single_sigmoid_becomes_two_classes(analysed):
    view = analysed(model := network(POOL, ("Dense", 1, "sigmoid"))).view
    np.testing.assert_allclose(softmax(view.logits_of(slice(None)))[:, 1:], model(X), atol=1e-5)
    np.testing.assert_array_equal(view.weights[0], -view.weights[1])


def test_an_unusual_ending_has_weights_only_by_the_layers_name_which_is_checked(analysed):
    model = network(POOL, ("Dense", 3, "relu"), ("Dense", 3, "softsign"))
    hidden, last = model.layers[-2:]
    last.kernel.assign(-np.eye(3))
    result = analysed(model)
    assert f"{last.name}, is followed by Softsign" in result.notice("no_head")
    np.testing.assert_allclose(result.view.logits, model(X), atol=1e-5)
    np.testing.assert_array_equal(analysed(model, layer=last.name).view.weights, -np.eye(3))
    with pytest.raises(BadInput, match="self-check failed"):
        analysed(model, layer=hidden.name)


def test_a_quantised_head_gives_its_own_scores_and_the_values_before_rounding(analysed):
    model = network(POOL, ("Dense", 3, "softmax"))
    model.quantize("int8")
    result = analysed(model)
    assert "is quantised" in result.notice("no_head")
    np.testing.assert_allclose(softmax(result.view.logits), model(X), atol=1e-5)
    np.testing.assert_allclose(
        result.view.activations, np.mean(model.layers[0](X), (1, 2)), atol=1e-5
    )


def test_any_keras_layer_gives_a_view_from_a_file_an_export_or_memory(analysed, tmp_path):
    model = network(POOL, ("Dense", 4, "relu"), ("Dense", 1, "sigmoid"))
    inner = model.layers[0].layers[0].name
    views = [analysed(model, at=inner).view, conceptviews.extract(model, X, inner)]
    model.export(tmp_path / "exported", verbose=False)
    with pytest.raises(BadInput, match=f"nearest names are {inner}") as refusal:
        conceptviews.extract(tmp_path / "exported", X, f"{inner}?")
    scope = str(refusal.value).split("names are ")[1].split(",")[0]
    for view in [*views, conceptviews.extract(tmp_path / "exported", X, scope)]:
        np.testing.assert_allclose(view.activations, np.mean(model.layers[0](X), (1, 2)), atol=1e-5)
        np.testing.assert_allclose(softmax(view.logits)[:, 1:], model(X), atol=1e-5)
    assert "call" not in vars(model.layers[0].layers[0])


def test_a_subclass_of_keras_model_runs_in_place():
    import keras

    class Own(keras.Model):
        def __init__(self):
            super().__init__()
            self.top = keras.layers.Dense(3)

        def call(self, x):
            return self.top(keras.ops.max(x, axis=(1, 2)))

    expected = (model := Own())(X)
    np.testing.assert_allclose(conceptviews.extract(model, X).logits, expected, atol=1e-5)


def test_of_two_heads_the_user_chooses_one(analysed):
    import keras

    image = keras.Input((4, 4, 3))
    flat = keras.layers.Flatten()(image)
    heads = [keras.layers.Dense(n, name=name)(flat) for name, n in [("kind", 3), ("colour", 4)]]
    with pytest.raises(BadInput, match="--layer among kind, colour"):
        analysed(keras.Model(image, heads))
    assert analysed(keras.Model(image, heads), layer="colour").view.weights.shape == (4, 48)


def test_a_model_that_labels_every_pixel_is_no_classifier(analysed):
    with pytest.raises(BadInput, match=r"no classifier: .* shape \(9, 3, 3, 3\)"):
        analysed(network(("Conv2D", 3, 1), ("Softmax",)))


def test_the_self_check_catches_a_map_that_only_looks_like_the_last(tmp_path):
    """Rounding the logits passes for a mere change of type."""
    nodes = [
        ("MatMul", ["x", "w"], "logits", {}),
        ("Cast", ["logits"], "whole", {"to": 7}),
        ("Cast", ["whole"], "y", {"to": 1}),
    ]
    model = write_onnx(tmp_path / "m.onnx", nodes, ["n", 3], {"w": np.eye(3)})
    np.savez(tmp_path / "x.npz", x=X[:, 0, 0])
    with pytest.raises(BadInput, match="self-check failed"):
        extract(model, tmp_path / "x.npz")


def test_a_model_that_gives_nan_is_named_with_the_object(tmp_path):
    nodes = [("Sqrt", ["x"], "root", {}), ("MatMul", ["root", "w"], "y", {})]
    model = write_onnx(tmp_path / "m.onnx", nodes, ["n", 2], {"w": np.eye(2)})
    np.savez(tmp_path / "x.npz", x=[[1, 1], [1, -1]])
    with pytest.raises(BadInput, match=r"model on .*x.npz: .*object 1 hold NaN at n1"):
        extract(model, tmp_path / "x.npz")


def test_the_activation_is_seen_through_joined_branches_as_in_inception(tmp_path):
    nodes = [
        ("Relu", ["x"], "branch", {}),
        ("Concat", ["branch", "branch"], "joined", {"axis": 1}),
        ("MatMul", ["joined", "w"], "y", {}),
    ]
    model = write_onnx(tmp_path / "m.onnx", nodes, ["n", 1], {"w": np.eye(2)})
    np.savez(tmp_path / "x.npz", x=[[1]])
    assert extract(model, tmp_path / "x.npz").summary.last_map.activation == "relu"
