"""`make test-image`: build the image, start docker-compose.yml's containers, and run jobs on them.

ENGINE is `docker` or `buildah`, and BUILD_FLAGS go to its build command. buildah has no networks,
so there the containers use this machine's loopback, and the Redis and MinIO of the other tests.
"""

import json
import os
import shlex
import subprocess
from contextlib import contextmanager
from functools import partial

import httpx
import pytest

from conceptviews.registry import SERVICES
from deploy.local_stack import LOOPBACK, LocalStack, free_ports
from deploy.programs import install
from tests.support.commands import conceptviews
from tests.support.documents import topical
from tests.support.extraction import BLUE, GREEN, RED, colour_model, write_images
from tests.support.manifests import PROJECT, TOOLS, compose_services, new_secrets, output_of
from tests.support.stack import eventually

pytestmark = pytest.mark.timeout(3600)

IMAGE = "conceptviews:0.1.0"
USER = 10001
CHROOT = ["--isolation", "chroot"]
# Without these, buildah asks for higher limits than a sandbox may grant.
LIMITS = ["--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096"]


def build(*command):
    flags = shlex.split(os.environ.get("BUILD_FLAGS", ""))
    target = ["--file", "deploy/Dockerfile", "--tag", IMAGE, "."]
    subprocess.run([*command, *flags, *target], cwd=PROJECT, check=True)


@contextmanager
def on_docker(folder, variables):
    build("docker", "build")
    files = ["--file", PROJECT / "docker-compose.yml", "--env-file", folder / ".env"]
    compose = install(*TOOLS) / "docker-compose", "--project-name", "conceptviews-test", *files
    try:
        output_of(*compose, "up", "--no-build", "--wait")
        yield lambda name, *command: output_of(*compose, "exec", "-T", name, *command)
    finally:
        output_of(*compose, "down", "--volumes")


@contextmanager
def on_buildah(folder, variables):
    build("buildah", "build", "--layers", *CHROOT, *LIMITS)
    composed = compose_services(folder, (folder / ".env").read_text())
    services = {name: each for name, each in composed.items() if each["image"] == IMAGE}
    container = output_of("buildah", "from", "--pull-never", *LIMITS, IMAGE).strip()
    try:
        with LocalStack(folder / "stack") as stack:
            stack.start_servers()
            settings = composed["gateway"]["environment"]
            here = {
                settings[name]: stack.settings[name]
                for name in stack.settings.keys() & settings.keys()
                if settings[name] != stack.settings[name]
            }
            ports = {"8000": variables["GATEWAY_PORT"], "5555": variables["FLOWER_PORT"]}

            def local(word):
                for theirs, ours in {"0.0.0.0": LOOPBACK, "$$": "$", **ports}.items():
                    word = word.replace(theirs, ours)
                return word

            def inside(name, *command):
                service, flags = services[name], ["--cap-drop", "ALL"]
                mounts = {each["target"]: folder / each["source"] for each in service["volumes"]}
                for target, source in {**mounts, "/tmp": folder / f"{name}-tmp"}.items():
                    source.mkdir(exist_ok=True)
                    os.chown(source, USER, USER)
                    flags += ["--volume", f"{source}:{target}"]
                for variable, value in service["environment"].items():
                    flags += ["--env", f"{variable}={here.get(value, value)}"]
                return ["buildah", "run", *CHROOT, *flags, container, "--", *command]

            def is_healthy(name):
                check = map(local, services[name]["healthcheck"]["test"][1:])
                return subprocess.run(inside(name, *check), capture_output=True).returncode == 0

            for name, service in services.items():
                command = inside(name, *map(local, service["command"]))
                stack.start(name, command, partial(is_healthy, name))
                stack.members[name].wait_until_ready()
            yield lambda name, *command: output_of(*inside(name, *command))
            assert not stack.revive(), "a container ended"
    finally:
        output_of("buildah", "rm", container)


@pytest.fixture(scope="module")
def variables():
    ports = zip(["GATEWAY_PORT", "FLOWER_PORT", "MINIO_PORT"], free_ports(3), strict=True)
    secrets = dict(line.split("=") for line in new_secrets().split())
    return secrets | {name: str(port) for name, port in ports} | {"THREADS": "1"}


@pytest.fixture(scope="module")
def run_in(variables, tmp_path_factory):
    """Starts the containers, waits for their health checks, and runs a command in one."""
    folder = tmp_path_factory.mktemp("image")
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    engine = {"docker": on_docker, "buildah": on_buildah}[os.environ["ENGINE"]]
    with engine(folder, variables) as run:
        yield run


@pytest.fixture
def submit(run_in, variables, monkeypatch):
    monkeypatch.setenv("CONCEPTVIEWS_API_TOKEN", variables["API_TOKEN"])

    def submit(*arguments):
        url = f"http://{LOOPBACK}:{variables['GATEWAY_PORT']}"
        done = conceptviews(*arguments, "--server", url)
        assert done.exit_code == 0, done.stderr

    return submit


@pytest.fixture
def images(tmp_path):
    return write_images(tmp_path / "images", {"0": RED, "1": GREEN, "2": BLUE}, count=20, side=32)


def test_the_containers_are_not_root_and_have_every_dependency(run_in):
    assert run_in("gateway", "id", "-u").strip() == str(USER)
    assert "No broken requirements" in run_in("gateway", "pip", "check")


def test_the_gateway_and_flower_ask_for_their_secrets(run_in, variables):
    gateway, flower = (f"http://{LOOPBACK}:{variables[f'{n}_PORT']}" for n in ("GATEWAY", "FLOWER"))
    assert httpx.get(f"{gateway}/v1/jobs").status_code == 401
    assert httpx.get(f"{flower}/api/workers").status_code == 401

    def workers():
        password = "flower", variables["FLOWER_PASSWORD"]
        return httpx.get(f"{flower}/api/workers?status=1", auth=password, timeout=60).json()

    eventually(lambda: {name.split("-")[0] for name in workers()} == set(SERVICES))


def test_the_workers_train_a_keras_model_and_compare_it_with_onnx_and_pytorch(
    submit, images, tmp_path
):
    import transformers

    shape = {"embedding_size": 8, "hidden_sizes": [8], "depths": [1], "layer_type": "basic"}
    config = transformers.ResNetConfig(**shape, id2label={at: str(at) for at in range(3)})
    transformers.ResNetForImageClassification(config).save_pretrained(tmp_path / "resnet")
    transformers.ViTImageProcessor(size=32).save_pretrained(tmp_path / "resnet")
    colours, trained = colour_model(tmp_path / "colours.onnx"), tmp_path / "trained.keras"
    submit("train", "--data", images, "--epochs", 1, "--out", trained)

    (tmp_path / "known.csv").write_text("class,warm\n0,x\n1,\n2,\n")
    models = ["--model", colours, "--model", trained, "--model", tmp_path / "resnet"]
    options = ["--knowledge", tmp_path / "known.csv", "--out", tmp_path / "out"]
    submit("analyze", *models, "--data", images, *options)
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert [model["name"] for model in result["models"]] == ["colours", "trained", "resnet"]
    assert result["models"][0]["accuracy"] == 1
    assert (tmp_path / "out" / "report.html").stat().st_size


def test_the_workers_train_a_document_classifier(submit, tmp_path):
    for number, (text, label) in enumerate(zip(*topical(), strict=True)):
        (tmp_path / "texts" / label).mkdir(parents=True, exist_ok=True)
        (tmp_path / "texts" / label / f"{number}.txt").write_text(text)
    submit("documents", "train", tmp_path / "texts", "--out", tmp_path / "model.json")
    assert "football" in (tmp_path / "model.json").read_text()
