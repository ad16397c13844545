"""`pytest --science` runs the quick tests alone.

No test is marked. One is left out if it uses the reference data, and skipped at the moment when it
would import a framework, a server or the commands, or start another Python.
"""

import sys
from pathlib import Path

import pytest

FRAMEWORKS = {"tensorflow", "keras", "tf_keras", "torch", "transformers", "onnxruntime"}
FRAMEWORKS |= {"huggingface_hub", "peft", "safetensors", "timm", "tokenizers", "torchvision"}
SERVERS = {"celery", "redis", "minio", "fastapi", "playwright", "rattler", "deploy"}
JOBS = {"conceptviews.coordinator.local", "conceptviews.cli"}
SLOW = FRAMEWORKS | SERVERS | JOBS
PROGRAMS = str(Path(sys.executable).parent)


def pytest_addoption(parser):
    parser.addoption("--science", action="store_true", help=__doc__.partition("\n")[0])


def pytest_collection(session):
    """Not sooner, since xdist first starts its workers."""
    if session.config.option.science:
        sys.addaudithook(skip_what_is_slow)


def skip_what_is_slow(event, arguments):
    if (event == "import" and arguments[0] in SLOW) or (
        event == "subprocess.Popen" and str(arguments[0]).startswith(PROGRAMS)
    ):
        pytest.skip(f"needs {arguments[0]}", allow_module_level=True)


def pytest_collection_modifyitems(config, items):
    if config.option.science:
        items[:] = [item for item in items if "reference" not in item.fixturenames]
