"""Real Redis and MinIO for tests."""

import time

import pytest

from conceptviews_shared.settings import Settings
from deploy.local_stack import LocalStack


def eventually(condition, seconds=120):
    """What `condition` returns, once that is true."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


def settings_of(stack, **changes):
    values = {name.removeprefix("CONCEPTVIEWS_").lower(): v for name, v in stack.settings.items()}
    return Settings(**{n: v for n, v in values.items() if n in Settings.model_fields} | changes)


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """A stack of Redis and MinIO alone."""
    with LocalStack(tmp_path_factory.mktemp("stack")) as stack:
        stack.start_servers()
        yield stack
