import pytest

from tests.support.fault_rig import fault_rig


@pytest.fixture(scope="module")
def lease_seconds():
    """Long, so that a busy machine is not taken for a dead worker."""
    return 60


@pytest.fixture(scope="module")
def _rig(tmp_path_factory, lease_seconds):
    with fault_rig(tmp_path_factory.mktemp("rig"), lease_seconds) as rig:
        yield rig


@pytest.fixture
def rig(_rig):
    """Whole and idle at the start of each test, whatever the one before did to it."""
    yield _rig
    _rig.stack.revive()
    _rig.stack.wait_until_ready()
    for job in _rig.client.jobs():
        if not job.ended:
            _rig.client.cancel(job.id)
    # Recovery would otherwise hide our own faults as well.
    for sign in ("raised unexpected", "Exception ignored", "starts over", "ASGI application"):
        assert sign not in _rig.log(*_rig.stack.members)
