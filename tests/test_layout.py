"""The rules of the source tree that import-linter cannot hold."""

import re
import subprocess
import sys
from graphlib import TopologicalSorter

import grimp

from tests.support.reference_data import PROJECT

FRAMEWORKS = {"tensorflow", "keras", "tf_keras", "torch", "timm", "transformers", "onnxruntime"}


def test_planning_any_job_loads_no_framework_and_no_science():
    script = "import sys, conceptviews.registry as r; r.job_types(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not (FRAMEWORKS | {"numba", "scipy", "sklearn", "pandas"}).intersection(loaded)


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("conceptviews", "conceptviews_shared", cache_dir=None)
    # The package's own `__init__` imports on first use, and names its modules only for editors.
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    TopologicalSorter(imports | {"conceptviews": set()}).prepare()


def test_no_template_joins_two_sentences():
    """Jinja drops the line break after a tag, unless that ends in `+%}`."""
    templates = [*PROJECT.glob("services/**/*.html"), *PROJECT.glob("shared/**/*.html")]
    joined = re.compile(r"[.!?]\{% endif %\}$", re.MULTILINE)
    assert [path.name for path in templates if joined.search(path.read_text("utf-8"))] == []
