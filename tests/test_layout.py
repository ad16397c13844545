"""The rules of the source tree that import-linter cannot hold."""

import re
import subprocess
import sys

from tests.support.reference_data import PROJECT

SERVICES = PROJECT / "services"
FRAMEWORKS = {"tensorflow", "keras", "tf_keras", "torch", "timm", "transformers", "onnxruntime"}


def modules_after_importing(pattern):
    files = (file.relative_to(SERVICES).with_suffix("") for file in SERVICES.glob(pattern))
    names = [".".join(file.parts).removesuffix(".__init__") for file in files]
    script = f"import sys, {', '.join(names)}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_importing_any_job_loads_no_framework():
    assert not FRAMEWORKS & modules_after_importing("conceptviews/*/job/*.py")


def test_importing_the_plans_loads_no_science():
    heavy = {"numba", "scipy", "sklearn", "pandas"}
    assert not heavy & modules_after_importing("conceptviews/*/job/plan.py")


def test_no_template_joins_two_sentences():
    """Jinja drops the line break after a tag, unless that ends in `+%}`."""
    templates = [*PROJECT.glob("services/**/*.html"), *PROJECT.glob("shared/**/*.html")]
    joined = re.compile(r"[.!?]\{% endif %\}$", re.MULTILINE)
    assert [path.name for path in templates if joined.search(path.read_text("utf-8"))] == []
