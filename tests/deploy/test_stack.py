"""`make stack`, which starts the commands of the compose file and the manifests."""

import os
import re
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest

from conceptviews import Client
from conceptviews.registry import SERVICES
from deploy.local_stack import LOOPBACK, LocalStack
from deploy.member import StackError
from tests.support.commands import conceptviews
from tests.support.heat import CELLS, red_peaks, red_seeing_model, write_squares
from tests.support.manifests import PROJECT, compose_services, container_of, kustomized, new_secrets
from tests.support.stack import eventually

pytestmark = pytest.mark.xdist_group("deploy")


@dataclass(frozen=True)
class Started:
    process: psutil.Process
    url: str
    flower_url: str
    flower_password: str

    @property
    def members(self):
        return self.process.children()


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    state = tmp_path_factory.mktemp("stack")
    command = [sys.executable, "-m", "deploy.stack", "--port", "0", "--state", state]
    with psutil.Popen(command, cwd=PROJECT, stdout=subprocess.PIPE, text=True) as process:
        try:
            lines = "".join(process.stdout.readline() for _ in range(3))
            found = re.search(
                r"at (\S+)\n.*\?token=\w+\nFlower is at (\S+) .* password (\w+)", lines
            )
            yield Started(process, *found.groups())
            family = process.children(recursive=True)
        finally:
            for _ in range(2):  # As `make` does, when its whole group is told to stop.
                process.terminate()
        assert process.wait(120) == 0
    assert not any(each.is_running() and each.status() != "zombie" for each in family)


def without_addresses(words):
    return re.sub(r"(--(host|address|port))[ =]\S+", r"\1", " ".join(words))


def test_the_commands_in_containers_are_the_ones_that_run_here(started, tmp_path):
    scripts = [member.cmdline()[1:] for member in started.members if "python" in member.exe()]
    here = {without_addresses([Path(script).name, *rest]) for script, *rest in scripts}
    assert len(here) == len(SERVICES) + 3

    composed = compose_services(tmp_path, new_secrets()).values()
    ours = [each["command"] for each in composed if each["image"].startswith("conceptviews:")]
    assert set(map(without_addresses, ours)) == here

    deployed = set()
    for (kind, _), workload in kustomized(tmp_path, "gpu").items():
        if kind == "Deployment":
            service = workload["spec"]["template"]["metadata"]["labels"].get("service", "")
            command = without_addresses(container_of(workload)["command"])
            deployed.add(command.replace("$(SERVICE)", service))
    assert deployed == here


def test_a_workers_health_check_follows_its_heartbeat(started, tmp_path):
    check = compose_services(tmp_path, new_secrets())["lattice"]["healthcheck"]["test"][1:]
    worker = next(member for member in started.members if member.cmdline()[-1] == "lattice")
    (tmp_path / "stale").touch()
    os.utime(tmp_path / "stale", (0, 0))
    for file, healthy in [
        (worker.environ()["CONCEPTVIEWS_HEARTBEAT_FILE"], True),
        (tmp_path / "stale", False),
        (tmp_path / "missing", False),
    ]:
        environment = {**os.environ, "CONCEPTVIEWS_HEARTBEAT_FILE": str(file)}
        done = subprocess.run([word.replace("$$", "$") for word in check], env=environment)
        assert (done.returncode == 0) == healthy


def test_everything_listens_on_loopback_alone(started):
    sockets = [each for member in started.members for each in member.net_connections()]
    listening = [each.laddr for each in sockets if each.status == "LISTEN"]
    assert len({address.port for address in listening}) == 4
    assert {address.ip for address in listening} <= {"127.0.0.1", "::1"}


def test_services_give_the_files_of_an_embedded_run_and_flower_shows_their_steps(started, tmp_path):
    random, views = np.random.default_rng(0), []
    for name in ("one", "other"):
        labels, weights = np.arange(120) % 6, random.normal(size=(6, 8))
        activations = np.tanh(weights[labels] + random.normal(size=(120, 8)))
        np.savez(tmp_path / f"{name}.npz", activations=activations, weights=weights, labels=labels)
        views += ["--view", tmp_path / f"{name}.npz"]
    (tmp_path / "known.csv").write_text("class,even,small\n0,x,x\n1,,x\n2,x,x\n3,,\n4,x,\n5,,\n")

    def analyze(out, *options):
        done = conceptviews(
            "analyze", *views, "--knowledge", tmp_path / "known.csv", "--out", out, *options
        )
        assert done.exit_code == 0, done.stderr
        return {f.relative_to(out): f.read_bytes() for f in out.rglob("*") if f.is_file()}

    served = analyze(tmp_path / "served", "--server", started.url)
    assert {Path("report.html"), Path("result.json"), Path("one/symbolic.npz")} <= served.keys()
    assert served == analyze(tmp_path / "embedded")

    def flower(path):
        password = "flower", started.flower_password
        return httpx.get(f"{started.flower_url}/api/{path}", auth=password, timeout=60).json()

    assert httpx.get(f"{started.flower_url}/api/tasks").status_code == 401
    eventually(lambda: {name.split("-")[0] for name in flower("workers?status=1")} == set(SERVICES))
    (job,) = Client(started.url).jobs()
    counted = [
        task for task in flower("tasks").values() if task["name"] == "lattice.survey_lattice"
    ]
    assert {task["args"] for task in counted} == {
        f"{name}: counting concepts (job {job.id})" for name in ("one", "other")
    }


def test_a_worker_draws_heat_maps(started, tmp_path):
    model, data = red_seeing_model(tmp_path / "m.onnx"), write_squares(tmp_path / "data")
    options = "--model", model, "--data", data, "--out", tmp_path / "out"
    assert conceptviews("analyze", *options, "--server", started.url).exit_code == 0
    assert red_peaks(tmp_path / "out" / "report.html") == CELLS


def test_a_killed_member_is_started_again_and_the_others_run_on(started):
    before = set(started.members)
    killed = next(member for member in before if member.cmdline()[-1] == "documents")
    killed.kill()
    eventually(lambda: set(started.members) - before)
    assert before - set(started.members) == {killed}


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server((LOOPBACK, 0)) as other:
        port = other.getsockname()[1]
        with LocalStack(tmp_path, port) as stack, pytest.raises(StackError, match=f"port {port}"):
            stack.start_gateway()


def test_a_worker_names_a_wrong_service_or_a_missing_redis():
    wrong, alone = conceptviews("worker", "extract"), conceptviews("worker")
    assert (wrong.exit_code, alone.exit_code) == (2, 2)
    assert "extract: no such service; choose from coordinator, extraction" in wrong.stderr
    assert "CONCEPTVIEWS_REDIS_URL" in alone.stderr
