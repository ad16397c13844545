import re

import pytest

from conceptviews.registry import SERVICES
from conceptviews_shared.settings import Settings
from tests.support.manifests import PROJECT, compose_services, new_secrets

pytestmark = pytest.mark.xdist_group("deploy")


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    return compose_services(tmp_path_factory.mktemp("compose"), new_secrets())


def test_every_service_has_a_container_a_health_check_and_a_pinned_image(services):
    assert set(services) == {"gateway", "coordinator", *SERVICES, "redis", "minio", "flower"}
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert re.search(r":\d+\.\d+\.\d+$|@sha256:\w{64}$", service["image"])


def test_nothing_stands_in_the_way_of_scaling_a_worker(services):
    for name in ("coordinator", *SERVICES):
        assert not {"ports", "container_name", "hostname"} & set(services[name])


def test_ports_are_published_on_loopback_alone(services):
    hosts = {port["host_ip"] for each in services.values() for port in each.get("ports", [])}
    assert hosts == {"127.0.0.1"}


@pytest.mark.parametrize(
    "secret", ["API_TOKEN", "REDIS_PASSWORD", "MINIO_PASSWORD", "FLOWER_PASSWORD"]
)
def test_no_secret_has_a_default(secret, tmp_path):
    with pytest.raises(AssertionError, match=f"{secret} is missing"):
        compose_services(tmp_path, re.sub(f"{secret}=.*", f"{secret}=", new_secrets()))


def test_every_setting_that_a_deployment_names_exists():
    files = [PROJECT / "docker-compose.yml", PROJECT / "deploy" / "Dockerfile"]
    text = "".join(file.read_text() for file in [*files, *PROJECT.glob("deploy/**/*.yaml")])
    named = {name.lower() for name in re.findall(r"CONCEPTVIEWS_(\w+)", text)}
    assert {"redis_url", "heartbeat_file"} <= named <= set(Settings.model_fields)


def test_the_image_runs_as_a_user_who_is_not_root():
    last_stage = (PROJECT / "deploy" / "Dockerfile").read_text().rpartition("FROM ")[2]
    assert re.findall(r"^USER (.*)", last_stage, re.MULTILINE) == ["10001"]


def test_the_workers_alone_get_the_token_for_the_hub(tmp_path):
    services = compose_services(tmp_path, new_secrets() + "HF_TOKEN=hf_mine\n")
    given = {name for name, each in services.items() if each["environment"].get("HF_TOKEN")}
    assert given == set(SERVICES)
