import json

import numpy as np
import pytest

from tests.support.analyses import analyze, contents, saved, small_view
from tests.support.commands import conceptviews

# Computed with plain NumPy, POT and pyfim: accuracy; Euclidean, cosine and symbolic fidelity;
# class separation; then concepts, positive concepts and meet-irreducibles.
REFERENCE = {
    "fruits16": ([0.9016, 0.9676, 0.9622, 0.8985, 0.9618], [85_188, 3_944, 32]),
    "fruits32": ([0.9499, 0.9966, 0.9963, 0.9723, 1], [2_815_510, 110_288, 64]),
    "resnet18": ([0.797, 0.604, 0.946, 0.141, 1], None),
    "resnet50": ([0.926, 0.523, 0.996, 0.414, 1], None),
}


@pytest.mark.parametrize("name", REFERENCE)
def test_a_reference_view_gives_its_reference_values(name, reference, tmp_path):
    shares, counts = REFERENCE[name]
    scale = [] if counts else ["--scale", "dichotomic"]
    result = analyze(tmp_path, "--view", reference / "views" / f"{name}.npz", *scale)

    (model,) = result["models"]
    fidelity, symbolic, lattice = model["fidelity"], model["symbolic"], model["lattice"]
    assert (result["format"], result["comparison"], model["name"]) == (1, None, name)
    assert symbolic["scale"] == "dichotomic"
    assert [
        model["accuracy"],
        fidelity["euclidean"],
        fidelity["cosine"],
        symbolic["fidelity"],
        symbolic["class_separation"],
    ] == pytest.approx(shares, abs=5e-5)
    assert lattice["complete"] == bool(counts)
    if counts:
        counted = ("concepts", "positive_concepts", "meet_irreducibles")
        assert [lattice[field] for field in counted] == counts


def test_a_keras_model_on_a_folder_of_images_gives_its_accuracy(reference, tmp_path):
    models = reference / "models"
    result = analyze(
        tmp_path, "--model", models / "pretrainedResnet.h5", "--data", models / "cifar10-sample"
    )
    assert result["models"][0]["accuracy"] == 0.88


def test_the_written_view_gives_the_same_analysis_again(tmp_path):
    first = analyze(tmp_path / "first", "--view", saved(tmp_path / "net.npz", small_view()))
    again = analyze(tmp_path / "again", "--view", tmp_path / "first" / "net" / "view.npz")
    assert again == first
    with np.load(tmp_path / "again" / "net" / "symbolic.npz") as symbolic:
        assert (symbolic["objects"].shape, symbolic["classes"].dtype) == ((120, 8), np.uint8)


def test_views_with_one_name_are_compared_under_their_folders(tmp_path):
    views = [saved(tmp_path / run / "net.npz", small_view()) for run in ("early", "late")]
    comparison = analyze(tmp_path / "out", "--view", views[0], "--view", views[1])["comparison"]
    assert comparison["names"] == ["early-net", "late-net"]
    assert comparison["agreement"] == [[1, 1], [1, 1]]
    np.testing.assert_allclose(comparison["gw_objects"], 0, atol=1e-6)
    assert (tmp_path / "out" / "late-net" / "view.npz").is_file()


def test_a_job_file_gives_what_its_command_gives(tmp_path):
    view = saved(tmp_path / "job" / "net.npz", small_view())
    expected = analyze(tmp_path / "command", "--view", view, "--scale", "top-k", "--seed", 3)
    (job := view.with_name("job.yaml")).write_text(
        "views: [net.npz]\nscaling: {scale: top-k}\nseed: 3\n"
    )
    assert conceptviews("run", job, "--out", tmp_path / "file").exit_code == 0
    assert json.loads((tmp_path / "file" / "result.json").read_text("utf-8")) == expected


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    view = small_view()
    saved(tmp_path / "net.npz", view)
    saved(tmp_path / "nan.npz", view | {"activations": view["activations"] * np.nan})
    saved(tmp_path / "narrow.npz", view | {"weights": view["weights"][:, :5]})
    saved(tmp_path / "data.npz", {"x": np.zeros((4, 3))})
    (tmp_path / "broken.keras").write_text("not a model")
    (tmp_path / "cars.csv").write_text("car,fast\nvan,0\ncoupé,1\n", "utf-8")
    (tmp_path / "typo.yaml").write_text("view: [net.npz]\n")
    (tmp_path / "empty").mkdir()
    return tmp_path


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("analyze --model gone.keras --data data.npz", ["gone.keras", "No such file"]),
        ("analyze --model broken.keras --data data.npz", ["broken.keras"]),
        ("analyze --model broken.keras --data empty", ["empty", "image"]),
        ("analyze --model broken.keras", ["needs data"]),
        ("analyze", ["view file"]),
        ("analyze --view nan.npz", ["nan.npz", "NaN"]),
        ("analyze --view narrow.npz", ["narrow.npz", "5", "8"]),
        ("analyze --view net.npz --knowledge cars.csv", ["cars.csv", "class"]),
        ("analyze --view net.npz --scale fine", ["scale", "graded"]),
        ("analyze --view net.npz --zoom cta", ["cta", "cat"]),
        ("run typo.yaml", ["typo.yaml", "view"]),
        ("run gone.yaml", ["gone.yaml", "No such file"]),
    ],
)
def test_bad_input_is_named_and_leaves_earlier_outputs_whole(inputs, command, words):
    analyze(inputs / "out", "--view", "net.npz")
    before = contents(inputs / "out")

    ran = conceptviews(*command.split(), "--out", "out")

    assert ran.exit_code == 2
    message = ran.stderr.splitlines()[-1]
    assert [word for word in words if word not in message] == []
    assert "Traceback" not in ran.stderr
    assert contents(inputs / "out") == before


def test_an_output_folder_that_is_a_file_is_refused_before_any_work(inputs):
    ran = conceptviews("analyze", "--view", "nan.npz", "--out", "cars.csv")
    assert ran.exit_code == 2
    assert "cars.csv: cannot write" in ran.stderr
