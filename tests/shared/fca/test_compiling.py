import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from conceptviews_shared.fca.kernels import compiling

HEAD = "from conceptviews_shared.fca.kernels.words import kernel\n"
SOURCES = {
    "constants": "FACTOR = 10\n",
    "inner": HEAD + "@kernel\ndef step(x):\n    return x + 1\n",
    "outer": HEAD
    + "from constants import FACTOR\nfrom inner import step\n"
    + "@kernel\ndef run(x):\n    return FACTOR * step(x)\n",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Imports the kernels anew, as a process would. Gives the result, and if it was cached."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)

    def run_anew():
        compiling._fingerprint.cache_clear()
        kernel = importlib.import_module("outer").run
        result = kernel(1)
        for name in SOURCES:
            del sys.modules[name]
        return result, bool(kernel.stats.cache_hits)

    return run_anew


def test_a_kernel_is_compiled_again_when_what_it_uses_has_changed(run, tmp_path):
    assert [run(), run()] == [(20, False), (20, True)]
    (tmp_path / "inner.py").write_text(SOURCES["inner"].replace("x + 1", "x + 20"))
    assert run() == (210, False)
    (tmp_path / "constants.py").write_text("FACTOR = 100\n")
    assert [run(), run()] == [(2100, False), (2100, True)]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_kernel_whose_stored_code_was_cut_short_is_compiled_again(run, tmp_path, suffix):
    run()
    (file,) = tmp_path.rglob(f"outer*.{suffix}")
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert [run(), run()] == [(20, False), (20, True)]


def test_no_kernel_is_left_to_numbas_own_cache():
    root = Path(__file__).parents[3]
    sources = (file for top in ("services", "shared") for file in (root / top).rglob("*.py"))
    assert [f.name for f in sources if "cache=True" in f.read_text("utf-8")] == ["compiling.py"]


def test_a_new_process_runs_a_stored_kernel_without_the_compiler(run, tmp_path, monkeypatch):
    run()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    script = "import outer, sys; print(outer.run(1), 'numba.np.linalg' in sys.modules)"
    ran = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert ran.stdout.split() == [b"20", b"False"]
