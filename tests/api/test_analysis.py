import re

import numpy as np
import pandas as pd
import pytest

import conceptviews
from tests.support.analyses import analyze, saved, small_view

X = np.random.default_rng(0).normal(size=(60, 5)).astype(np.float32)


def network(*hidden):
    import keras

    keras.utils.set_random_seed(0)
    output = keras.layers.Dense(3, activation="softmax")
    return keras.Sequential([keras.Input([5]), *hidden, output], name="tiny")


def test_arrays_and_a_data_frame_give_what_their_files_give(tmp_path):
    view = small_view() | {"name": "net"}
    legs = pd.DataFrame({"four legs": [0, 0, 1, 1, 0, 1]}, index=view["classes"])
    legs.to_csv(table := tmp_path / "knowledge.csv")
    files = "--view", saved(tmp_path / "net.npz", view), "--knowledge", table

    analysis = conceptviews.analyze(view=view, knowledge=legs, out=tmp_path / "python")

    assert analysis.result == analyze(tmp_path / "command", *files)
    assert analysis.result["models"][0]["rules"]
    assert (tmp_path / "python" / "report.html").is_file()


def test_a_model_object_runs_again_and_its_analyses_come_from_the_cache(tmp_path, capsys):
    import keras

    model = network(keras.layers.Dense(4, activation="tanh"))
    labels = np.arange(len(X)) % 3
    expected = np.mean(np.argmax(model(X), axis=1) == labels)

    analysis = conceptviews.analyze(model, (X, labels), classes=["a", "b", "c"], out=tmp_path)

    assert analysis.result["models"][0]["accuracy"] == pytest.approx(expected)
    with np.load(tmp_path / "tiny" / "view.npz") as view:
        np.testing.assert_allclose(view["activations"], model.layers[0](X), atol=1e-5)
        assert view["classes"].tolist() == ["a", "b", "c"]
    capsys.readouterr()
    conceptviews.analyze(model, (X, labels), classes=["a", "b", "c"])
    ran = re.findall(r" s  (.*)", capsys.readouterr().err)
    assert set(ran) - {"tiny: trying other pixel ranges"} == {"tiny: extracting"}


def test_a_model_object_may_have_layers_of_its_own(tmp_path):
    import keras

    class Square(keras.layers.Layer):
        def call(self, inputs):
            return inputs * inputs

    conceptviews.analyze(network(Square()), X, out=tmp_path, progress=False)

    with np.load(tmp_path / "tiny" / "view.npz") as view:
        np.testing.assert_allclose(view["activations"], X * X, atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model": object(), "data": X}, "not a Keras model"),
        ({"view": X}, "a view is a View, a path, or a dict"),
        ({"view": {"activations": [[1], [1, 2]]}}, "activations: this is not an array"),
        ({"view": {"activations": X}}, "weights"),
        ({"view": "net.npz", "classes": ["a"]}, "apply to a model"),
    ],
)
def test_bad_arguments_raise_bad_input(arguments, cause):
    with pytest.raises(conceptviews.BadInput, match=cause):
        conceptviews.analyze(**arguments)


def test_every_public_name_can_be_imported():
    assert [getattr(conceptviews, name).__name__ for name in dir(conceptviews)] == dir(conceptviews)
