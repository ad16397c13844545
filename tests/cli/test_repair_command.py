"""`conceptviews repair`"""

import json
from pathlib import Path

import onnx
import pytest

from conceptviews import View, repair
from tests.support.analyses import contents
from tests.support.commands import conceptviews
from tests.support.gateway import real_gateway  # noqa: F401
from tests.support.shortcuts import inputs_file, onnx_model, shortcut

HOSTILE = "<script>alert(1)</script>"
VIEW = shortcut()[0].replace(classes=[f"={number} {HOSTILE}" for number in range(3)])


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    VIEW.save("view.npz")
    inputs_file("rows.npz", VIEW)
    onnx_model("model.onnx", VIEW)


def test_a_view_file_gets_the_head_and_the_figures_that_the_function_gives():
    ran = conceptviews("repair", "--view", "view.npz", "--out", "new.npz", "--report", "report")
    expected, written = repair(VIEW), View.load("new.npz")
    assert (ran.exit_code, ran.stdout) == (0, f"{expected}\nnew.npz\n")
    assert (written.activations == VIEW.activations).all()
    assert (written.predictions == expected.view.predictions).all()
    assert json.loads(Path("report/result.json").read_bytes())["verdict"] == "repaired"
    page = Path("report/report.html").read_text("utf-8")
    assert HOSTILE not in page
    assert "&lt;script&gt;" in page


def test_a_server_gives_the_same_model(real_gateway):  # noqa: F811
    command = ("repair", "--model", "model.onnx", "--data", "rows.npz", "--json")
    there = conceptviews(*command, "--out", "there.onnx", "--server", real_gateway.url)
    here = conceptviews(*command, "--out", "here.onnx")
    assert json.loads(there.stdout) == json.loads(here.stdout)
    there, here, old = (
        onnx.numpy_helper.to_array(onnx.load(f"{name}.onnx").graph.initializer[0])
        for name in ("there", "here", "model")
    )
    assert abs(there - here).max() < 0.01 < abs(there - old).max()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--view view.npz --out ./view.npz", "would overwrite an input"),
        ("--view view.npz --out link.npz", "would overwrite an input"),
        ("--model model.onnx --data rows.npz --out rows.npz", "would overwrite an input"),
        ("--model beside.onnx --data rows.npz --out beside.data", "would overwrite an input"),
        ("--model folder --data rows.npz --out folder", "would overwrite an input"),
        ("--model folder --data rows.npz --out folder/m.onnx", "would overwrite an input"),
        ("--view view.npz --out new.onnx", "which is a .npz file"),
        ("--view view.npz --out new.npz --slice s7", "it has no slice s7"),
        ("--model model.onnx --out new.onnx", "a model needs data"),
        ("--out new.npz", "either a model and its data, or a view file"),
    ],
)
def test_bad_input_is_named_and_changes_no_file(tmp_path, arguments, cause):
    Path("link.npz").symlink_to("view.npz")
    Path("folder").mkdir()
    onnx_model("folder/m.onnx", VIEW)
    apart = {"save_as_external_data": True, "location": "beside.data", "size_threshold": 0}
    onnx.save(onnx.load("model.onnx"), "beside.onnx", **apart)
    before = contents(tmp_path)
    ran = conceptviews("repair", *arguments.split())
    assert (ran.exit_code, contents(tmp_path)) == (2, before)
    assert cause in ran.stderr
