"""A real gateway on a free port of this machine, served from a thread of the test's process."""

import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psutil
import pytest

from conceptviews import registry, wiring
from conceptviews.coordinator.embedded import EmbeddedRunner
from conceptviews.coordinator.local import LocalCoordinator
from conceptviews.gateway.app import create_app, listen, server_of, url_of
from conceptviews_shared.server_tokens import published_token
from conceptviews_shared.settings import Settings
from tests.support import obedient_steps
from tests.support.stack import eventually


class Gate:
    """Holds a step of `obedient_steps` until it is opened."""

    def __init__(self, path):
        self.path = path
        self.order = f"wait {path}"

    def holder(self):
        """The process of the step, once it waits here."""
        pid = self.path.with_suffix(".pid")
        eventually(pid.exists)
        return psutil.Process(int(pid.read_text()))

    def open(self):
        self.path.touch()


class Gateway:
    """Given no `api_token`, it is like `serve`: clients find its token, and `http` sends it."""

    def __init__(self, step_module, **settings):
        self._has_own_token = "api_token" not in settings
        self.token = settings.setdefault("api_token", "s3cret")
        self.settings = Settings(processes=1, threads=1, **settings)
        self.store = wiring.local_store(self.settings)
        self._runner = EmbeddedRunner(self.store, self.settings, step_module)
        self._port = 0
        self.start()
        self.http = httpx.Client(base_url=self.url, timeout=120, verify=False)
        if self._has_own_token:
            self.http.headers["Authorization"] = f"Bearer {self.token}"
        self.link = f"{self.url}/?token={self.token}"

    def start(self):
        listener = listen("127.0.0.1", self._port, has_token=False)
        self.url, self._port = url_of(listener), listener.getsockname()[1]
        self._published = ExitStack()
        if self._has_own_token:
            self._published.enter_context(published_token("127.0.0.1", self._port, self.token))
        self.coordinator = LocalCoordinator(self._runner)
        self.app = create_app(self.coordinator, self.store, self.settings)
        self._server = server_of(self.app)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()
        self._published.close()

    def upload(self, content, name="view"):
        return {"name": name, "artifact": self.store.put_bytes(content.encode()).model_dump()}

    def job(self, *orders):
        views = [self.upload(order, f"view{index}") for index, order in enumerate(orders)]
        return {"kind": "analyze", "views": views}

    def submit(self, *orders):
        return self.http.post("/v1/jobs", json=self.job(*orders)).raise_for_status().json()["id"]

    def ended(self, job_id):
        eventually(lambda: self.coordinator.status(job_id).ended)
        return self.http.get(f"/v1/jobs/{job_id}").json()


@contextmanager
def gateways(home, step_module):
    """A function that starts a gateway with the settings that it is given."""
    started = []

    def start(**settings):
        started.append(Gateway(step_module, home=home, **settings))
        return started[-1]

    try:
        yield start
    finally:
        for gateway in started:
            gateway.http.close()
            gateway.stop()


@pytest.fixture
def start_gateway(tmp_path, monkeypatch):
    """Starts gateways whose `analyze` jobs are those of `obedient_steps`."""
    monkeypatch.setitem(registry.JOBS, "analyze", f"{obedient_steps.__name__}:obedient_plan")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=":")
    with gateways(tmp_path / "server", obedient_steps.__name__) as start:
        yield start


@pytest.fixture
def gateway(start_gateway):
    return start_gateway()


@pytest.fixture
def real_gateway(tmp_path):
    with gateways(tmp_path / "server", wiring.STEP_MODULE) as start:
        yield start()


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")
