"""The example of docs/development.md, built from that page on a copy of the package."""

import json
import os
import re
import shutil
import subprocess
import sys

from tests.support.analyses import saved
from tests.support.reference_data import PROJECT

FILE = re.compile(r"^```\w+\n\{?# (sparsity/\S+).*?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def test_an_analysis_with_its_section_is_one_folder_and_one_line(tmp_path, empty_home):
    package = shutil.copytree(PROJECT / "services" / "conceptviews", tmp_path / "conceptviews")
    files = dict(FILE.findall((PROJECT / "docs" / "development.md").read_text("utf-8")))
    for name, code in {
        "sparsity/__init__.py": "",
        "sparsity/page/__init__.py": "",
        **files,
    }.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(code, "utf-8")
    with (package / "reporting" / "analyses.py").open("a") as listed:
        listed.write("from conceptviews.sparsity.steps import sparsity\nANALYSES += (sparsity,)\n")
    rows = [[0, 0, 0, 1], [0, 0, 2, 0], [1, 2, 3, 4]]
    view = saved(tmp_path / "net.npz", {"activations": rows, "logits": [1, -1, 1]})

    subprocess.run(
        [sys.executable, "-m", "conceptviews", "analyze", "--view", view, "--out", "out"],
        env=os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{PROJECT / 'shared'}"},
        cwd=tmp_path,
        check=True,
    )

    assert json.loads((tmp_path / "out" / "result.json").read_text())["models"][0]["zeros"] == 0.75
    assert "75% of the features are zero" in (tmp_path / "out" / "report.html").read_text("utf-8")
