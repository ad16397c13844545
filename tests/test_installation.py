import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support.analyses import saved, small_view
from tests.support.reference_data import PROJECT


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(ran.stdout.splitlines()[-1].split())


def test_help_loads_no_heavy_library():
    code = "from conceptviews.cli.main import app\napp(['--help'], standalone_mode=False)"
    assert not modules_after(code) & {"tensorflow", "keras", "numpy", "numba", "pydantic"}


def test_a_built_wheel_writes_a_report_outside_the_checkout(tmp_path):
    uv, site = Path(sys.executable).with_name("uv"), tmp_path / "site"
    subprocess.run([uv, "build", "--quiet", "--wheel", "-o", tmp_path, PROJECT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    install = ["pip", "install", "--quiet", "--no-deps", "--python", sys.executable]
    subprocess.run([uv, *install, "--target", site, wheel], check=True)
    # A bare environment that borrows our dependencies but not our editable install.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(f"{site}\n{sysconfig.get_path('purelib')}\n")
    saved(tmp_path / "net.npz", small_view())

    command = ["-m", "conceptviews", "analyze", "--view", "net.npz", "--out", "out"]
    subprocess.run(
        [tmp_path / "venv" / "bin" / "python", *command],
        env=os.environ | {"CONCEPTVIEWS_HOME": str(tmp_path / "home")},
        cwd=tmp_path,
        check=True,
    )

    assert json.loads((tmp_path / "out" / "result.json").read_text())["models"][0]["name"] == "net"
    assert "What net has learned" in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert (site / "bin" / "conceptviews").is_file()
    assert (site / "conceptviews" / "cli" / "digit_shapes.csv").is_file()
