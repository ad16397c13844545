"""The guide "From PyTorch in five lines", as it stands, where TensorFlow cannot be imported."""

import json
import re
import subprocess
import sys

from tests.support.extraction import without_tensorflow
from tests.support.reference_data import PROJECT

CHECKS = """
x, y = test_set[:]
assert (view.predictions == model(x).argmax(1).numpy()).all()
assert abs(channels.activations - model[:2](x).mean((2, 3)).detach().numpy()).max() < 1e-5
assert [int(each) for each in view.objects] == test_set.indices
print(view.accuracy)
"""


def test_the_guide_runs_without_tensorflow(tmp_path, monkeypatch):
    guide = (PROJECT / "docs" / "guides" / "pytorch.md").read_text("utf-8")
    five_lines, training, *rest = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    assert len(list(filter(None, five_lines.splitlines()))) == 5
    without_tensorflow(tmp_path, monkeypatch)
    script = "\n".join([training, five_lines, *rest, CHECKS])

    ran = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True
    )

    (result,) = json.loads((tmp_path / "out" / "result.json").read_bytes())["models"]
    printed = ran.stdout.splitlines()
    assert float(printed[0]) == float(printed[-1]) == result["accuracy"] > 0.85
    assert "data:image/" in (tmp_path / "out" / "report.html").read_text("utf-8")
