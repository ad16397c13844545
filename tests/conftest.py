import os
import signal

import pytest
from hypothesis import settings

pytest_plugins = [
    f"tests.support.{name}" for name in ("browser", "examples", "reference_data", "science")
]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# As in a step process. TensorFlow's default depends on the processor, and changes the rounding.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

# A shell starts a background command with Ctrl-C ignored, and the processes that tests interrupt
# would inherit that. They do not inherit a handler.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, lambda *_: None)


@pytest.fixture(scope="session", autouse=True)
def _own_settings(tmp_path_factory):
    """Keep tests away from the developer's cache and servers."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("CONCEPTVIEWS_") and not name.startswith("CONCEPTVIEWS_REFERENCE"):
                patch.delenv(name)
        patch.setenv("CONCEPTVIEWS_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    """A store that holds no earlier test's steps."""
    monkeypatch.setenv("CONCEPTVIEWS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
