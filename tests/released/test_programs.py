"""Programs that were written against a release keep working. Add to this file, and change none."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import conceptviews
from tests.released.surface import surface
from tests.support.analyses import saved, small_view
from tests.support.commands import conceptviews as command

RELEASES = sorted(Path(__file__).with_name("stored").iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_every_released_name_flag_and_route_takes_what_it_took(release):
    today = surface()
    for title, released in json.loads((release / "surface.json").read_text()).items():
        now = {parameter["name"]: parameter for parameter in today[title]}
        assert {each["name"] for each in released} <= now.keys(), title
        required = {each["name"] for each in released if each["required"]}
        assert {name for name, each in now.items() if each["required"]} <= required, title
        positions = [each["name"] for each in released if each["by_position"]]
        assert [n for n in now if now[n]["by_position"]][: len(positions)] == positions, title


def test_a_script_that_analyses_two_views_with_knowledge(tmp_path):
    first, second = small_view(0) | {"name": "old"}, small_view(1) | {"name": "new"}
    traits = pd.DataFrame({"flies": [0, 1, 0, 0, 0, 1]}, index=first["classes"])
    analysis = conceptviews.analyze(
        view=[first, second],
        knowledge=traits,
        scale="dichotomic",
        zoom="cat",
        options={"comparison": {"sample": 50}, "explanation": {"confusions": 2}},
        progress=False,
    )
    old, new = (
        (each["activations"] @ each["weights"].T).argmax(axis=1) for each in (first, second)
    )
    model = analysis.result["models"][0]
    assert (model["name"], model["neurons"], model["symbolic"]["scale"]) == ("old", 8, "dichotomic")
    assert model["accuracy"] == np.mean(old == first["labels"])
    assert {"if", "then", "p_value", "significant"} <= model["rules"][0].keys()
    assert analysis.result["comparison"]["agreement"][0][1] == np.mean(old == new)
    assert analysis.save(tmp_path) == tmp_path / "report.html"
    tables = ("rules", "neurons", "confusions", "margins", "nearest_classes")
    files = {"view.npz", "symbolic.npz", "classes.cxt", *(f"{name}.csv" for name in tables)}
    assert files <= {file.name for file in (tmp_path / "old").iterdir()}


def test_a_script_that_walks_a_lattice(tmp_path):
    rows = [[1, 1], [1, 0], [0, 1]]
    animals = conceptviews.Context(["duck", "owl", "pike"], ["flies", "swims"], rows)
    animals.write(tmp_path / "animals.cxt")
    lattice = conceptviews.Context.read(tmp_path / "animals.cxt").lattice()
    assert (len(lattice), len(lattice.covers), animals.count_concepts()) == (4, 4, 4)
    assert {each.intent for each in lattice.top.lower_neighbors} == {("flies",), ("swims",)}
    assert animals.incidence.tolist() == np.array(rows, bool).tolist()
    assert lattice.to_svg().startswith("<svg")


def test_a_script_that_catches_bad_input():
    with pytest.raises(conceptviews.BadInput, match="activations"):
        conceptviews.analyze(view={"weights": np.eye(2)}, progress=False)


def test_a_shell_script_with_a_job_file(tmp_path):
    saved(tmp_path / "net.npz", small_view())
    job = "views: [net.npz]\nscaling: {scale: graded, levels: 4}\nlattice: {zoom: [cat]}\n"
    (tmp_path / "job.yaml").write_text(job)
    ran = command("run", tmp_path / "job.yaml", "--out", tmp_path / "out")
    assert (ran.exit_code, ran.stdout) == (0, f"{tmp_path / 'out' / 'report.html'}\n")
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert result["models"][0]["symbolic"]["setting"] == "4 levels"
    assert result["comparison"] is None
