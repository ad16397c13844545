"""A tiny grid on digits, and the job files of the paper's large ones."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from conceptviews.client.job_file import read_job
from conceptviews.training.page import pooled
from conceptviews_shared.views.assessment import Histogram
from tests.support.commands import conceptviews
from tests.support.reference_data import PROJECT
from tests.support.training import write_digits

pytestmark = pytest.mark.xdist_group("training")


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    out = tmp_path_factory.mktemp("grid")
    data = write_digits(out / "<b>digits.npz")
    cells = ["--activations", "relu, tanh", "--widths", "8,32", "--runs", 2]
    ended = conceptviews("ablate", "--data", data, "--out", out, "--epochs", 10, *cells)
    assert ended.exit_code == 0, ended.stderr
    return out


def cells_of(grid):
    cells = json.loads((grid / "result.json").read_text())["cells"]
    return {(cell["activation"], cell["neurons"]): cell for cell in cells}


def test_each_cell_has_the_mean_and_deviation_of_its_runs(grid):
    cells = cells_of(grid)
    assert list(cells) == [("relu", 8), ("relu", 32), ("tanh", 8), ("tanh", 32)]
    for cell in cells.values():
        spread = cell["symbolic_fidelity"]
        assert spread["mean"] == pytest.approx(np.mean(spread["runs"]))
        assert spread["deviation"] == pytest.approx(np.std(spread["runs"], ddof=1))
        assert len(set(cell["object_split"]["runs"])) == 2
        assert cell["accuracy"]["mean"] > 0.85


def test_a_cells_first_run_is_what_train_gives_and_numpy_confirms(grid):
    data, file = grid / "<b>digits.npz", grid / "view.npz"
    outputs = ["--out", grid / "model.keras", "--save-view", file]
    assert (
        conceptviews("train", "--data", data, "--neurons", 8, "--epochs", 10, *outputs).exit_code
        == 0
    )
    with np.load(file) as view:
        objects, classes, labels = view["activations"], view["weights"], view["labels"]
    predicted = (objects @ classes.T).argmax(axis=1)
    nearest = np.linalg.norm(objects[:, None] - classes, axis=2).argmin(axis=1)
    by_signs = ((objects[:, None] > 0) != (classes > 0)).sum(axis=2).argmin(axis=1)
    expected = {
        "accuracy": np.mean(predicted == labels),
        "fidelity": np.mean(nearest == predicted),
        "symbolic_fidelity": np.mean(by_signs == predicted),
        "object_split": np.mean(objects > 0),
        "class_split": np.mean(classes > 0),
    }
    cell = cells_of(grid)["tanh", 8]
    assert {name: cell[name]["runs"][0] for name in expected} == pytest.approx(expected)


def test_the_report_shows_each_cells_figures_and_histograms(grid, open_report):
    page = open_report(grid / "report.html")
    spread = cells_of(grid)["tanh", 32]["symbolic_fidelity"]
    text = f"{100 * spread['mean']:.1f} ± {100 * spread['deviation']:.1f}"
    expect(page.locator(".symbolic_fidelity td").last).to_have_text(text)
    expect(page.locator("#values svg")).to_have_count(8)
    for at in range(2):
        heading, chart = (
            page.locator(f"#values {each}").nth(at).bounding_box() for each in ("thead th", "svg")
        )
        middle = heading["x"] + heading["width"] / 2
        assert chart["x"] + chart["width"] / 2 == pytest.approx(middle, abs=1)
    expect(page.locator("h1")).to_have_text("Ablation on <b>digits.npz")


def test_histograms_with_different_bins_pool_into_that_of_all_their_values():
    runs = [np.random.default_rng(0).normal(mean, 1, 20_000) for mean in (-1, 2)]
    total = pooled(
        [
            Histogram(low=run.min(), high=run.max(), counts=np.histogram(run, 60)[0].tolist())
            for run in runs
        ]
    )
    assert sum(total.counts) == 40_000
    np.testing.assert_allclose(total.counts, np.histogram(runs, len(total.counts))[0], atol=60)


def test_the_papers_tables_analyse_the_networks_that_its_job_files_train():
    jobs = {file.stem: read_job(file) for file in (PROJECT / "jobs").glob("table*.yaml")}
    networks = {file.stem: read_job(file) for file in (PROJECT / "jobs/networks").glob("*.yaml")}
    assert all(name == job.name for name, job in networks.items())
    for table, widths in (("table4", [16]), ("table9", [16, 32])):
        trained = {
            f"results/{job.name}/view.npz" for job in networks.values() if job.neurons in widths
        }
        assert {view.path for view in jobs[table].views} == trained
        assert len(trained) == 5 * len(widths)
    for table, count in (("table2", 60), ("table7", 240)):
        assert len(jobs[table].activations) * len(jobs[table].widths) * jobs[table].runs == count
