"""What a worker and a coordinator make of their settings, and of servers that misbehave."""

import os
import ssl
import subprocess
from functools import partial

import pytest

from conceptviews.coordinator.loop import Reconciler
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Call
from conceptviews_shared.runtime.attempts import Attempts
from conceptviews_shared.runtime.celery_app import StepQueues, celery_app
from conceptviews_shared.runtime.processes import step_environment, step_process
from conceptviews_shared.runtime.redis_state import OPEN_JOBS, connect
from conceptviews_shared.runtime.step_board import StepBoard
from conceptviews_shared.settings import Settings
from tests.support.commands import start
from tests.support.stack import eventually, servers, settings_of  # noqa: F401

pytestmark = pytest.mark.xdist_group("connections")
CALL = Call(key="0" * 64, service="lattice", kind="Any", version=1, label="any", fields="{}")


@pytest.mark.parametrize(
    "url",
    [
        "localhost:6379",
        "redis://localhost:port",
        "redis://localhost:99999",
        "redis://localhost/first",
        "redis://:secret/word@localhost",
        "redis://:secret#word@localhost",
        "redis://:12?secret@localhost",
    ],
)
def test_a_mistyped_redis_url_is_named_without_its_password(url):
    with pytest.raises(BadInput, match="CONCEPTVIEWS_REDIS_URL") as refusal:
        connect(Settings(redis_url=url))
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        "redis://localhost",
        "redis://[::1]:7000/",
        "redis://me:a%2Fb@my_redis.example:7000/3",
        "rediss://:a@b@localhost:7000/0?ssl_ca_certs=/etc/ca.pem",
    ],
)
def test_celery_uses_our_redis_whatever_its_own_variable_says(url, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    settings = Settings(redis_url=url)
    app, ours = celery_app(settings), connect(settings).connection_pool.connection_kwargs
    for celerys in (app.connection_for_read(), app.connection_for_write()):
        assert (celerys.hostname, celerys.password) == (ours["host"], ours.get("password"))
        assert (celerys.port or 6379) == ours.get("port", 6379)


def test_celery_verifies_the_certificate_of_redis():
    app = celery_app(Settings(redis_url="rediss://localhost"))
    assert app.connection_for_write().ssl == {"ssl_cert_reqs": ssl.CERT_REQUIRED}


def test_a_worker_whose_s3_keys_are_refused_exits_before_it_takes_a_step(servers):  # noqa: F811
    environment = os.environ | servers.settings | {"CONCEPTVIEWS_S3_SECRET_KEY": "not-the-key"}
    with start("worker", env=environment, stderr=subprocess.PIPE) as worker:
        try:
            (line,) = worker.communicate(timeout=120)[1].splitlines()
        finally:
            worker.kill()
    assert worker.returncode == 1
    assert "check CONCEPTVIEWS_S3_ACCESS_KEY and CONCEPTVIEWS_S3_SECRET_KEY" in line


@pytest.fixture
def board(servers):  # noqa: F811
    """With one queued step, `CALL`, and no worker or coordinator."""
    board = StepBoard(connect(settings_of(servers)), lease_seconds=1)
    board.redis.flushdb()
    board.redis.sadd(OPEN_JOBS, "job")
    board.want("job", [CALL])
    return board


@pytest.fixture
def queues(servers, board):  # noqa: F811
    return StepQueues(celery_app(settings_of(servers)), board.redis)


def test_a_lease_that_ran_out_while_redis_hung_gets_the_time_of_another(board, queues):
    reconciler = Reconciler(board, queues)
    board.claim(CALL.key, "holder")

    def state():
        reconciler.reconcile()
        return board.entries([CALL.key])[0].state

    assert state() == "running"
    board.redis.client_pause(1200)
    assert state() == "running"
    eventually(lambda: state() == "queued")


def test_a_step_whose_process_ends_while_its_worker_stops_loses_no_attempt(board, queues):
    lend_process = partial(step_process, "ends_at_once", step_environment(Settings()))
    attempts = Attempts(board, queues, [CALL.service], lend_process, stop_seconds=600)
    attempts.attempt(CALL.key)
    attempts.stop_soon()
    attempts.attempt(CALL.key)
    (step,) = board.entries([CALL.key])
    assert (step.state, step.attempts) == ("queued", 1)
