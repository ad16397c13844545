import re
import signal
import subprocess

import psutil
import pytest

from tests.support.analyses import analyze, contents, saved, small_view
from tests.support.commands import conceptviews, start


def from_cache(stderr):
    cached, total = re.search(r"(\d+) of (\d+) steps came from the cache", stderr).groups()
    return int(cached), int(total)


def test_a_repeated_job_runs_no_step_wherever_its_files_have_moved(tmp_path):
    analyze(tmp_path / "first", "--view", saved(tmp_path / "net.npz", small_view()))
    moved = saved(tmp_path / "moved" / "net.npz", small_view())

    again = conceptviews("analyze", "--view", moved, "--out", tmp_path / "again")

    cached, total = from_cache(again.stderr)
    assert cached == total
    assert contents(tmp_path / "again") == contents(tmp_path / "first")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_job_leaves_no_process_and_resumes_to_the_same_files(stop, tmp_path, monkeypatch):
    view = saved(tmp_path / "net.npz", small_view())
    analyze(tmp_path / "unbroken", "--view", view)
    monkeypatch.setenv("CONCEPTVIEWS_HOME", str(tmp_path / "home"))
    command = ("analyze", "--view", view, "--out", tmp_path / "resumed")

    with start(*command, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if "reading the view" in line)
        workers = psutil.Process(process.pid).children()
        process.send_signal(stop)
        farewell = process.stderr.read()
    assert process.returncode == (1 if stop == signal.SIGINT else -stop)
    assert "Traceback" not in farewell
    _, left = psutil.wait_procs(workers, timeout=10)
    assert [worker for worker in left if worker.status() != psutil.STATUS_ZOMBIE] == []
    assert not (tmp_path / "resumed").exists()

    cached, total = from_cache(conceptviews(*command).stderr)
    assert 2 <= cached < total
    assert contents(tmp_path / "resumed") == contents(tmp_path / "unbroken")
