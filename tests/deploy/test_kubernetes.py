import os
import secrets
import ssl

import httpx
import pytest
import yaml
from Crypto.PublicKey import RSA

from conceptviews.registry import SERVICES
from deploy.local_stack import LOOPBACK, LocalStack, free_ports
from deploy.programs import install
from tests.support.manifests import container_of, kustomized, output_of
from tests.support.stack import eventually

pytestmark = pytest.mark.xdist_group("deploy")


@pytest.fixture(scope="module")
def overlays(tmp_path_factory):
    folder = tmp_path_factory.mktemp("overlays")
    return {overlay: kustomized(folder, overlay) for overlay in ("base", "gpu")}


@pytest.fixture(scope="module")
def apply(tmp_path_factory):
    """`kubectl apply` on a real API server, which has no nodes and so runs nothing."""
    programs = install("etcd", "kubernetes-server", "kubernetes-client")
    folder, token = tmp_path_factory.mktemp("cluster"), secrets.token_hex(16)
    etcd, peers, port = free_ports(3)
    etcd, peers = f"http://{LOOPBACK}:{etcd}", f"http://{LOOPBACK}:{peers}"
    url, certificate = f"https://{LOOPBACK}:{port}", folder / "apiserver.crt"
    (folder / "key").write_bytes(RSA.generate(2048).export_key())
    (folder / "tokens").write_text(f"{token},test,test,system:masters\n")
    options = {
        "etcd": {
            "data-dir": folder / "etcd",
            "listen-client-urls": etcd,
            "advertise-client-urls": etcd,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
        },
        "kube-apiserver": {
            "etcd-servers": etcd,
            "bind-address": LOOPBACK,
            "advertise-address": LOOPBACK,
            "secure-port": port,
            "endpoint-reconciler-type": "none",
            "cert-dir": folder,
            "token-auth-file": folder / "tokens",
            "authorization-mode": "RBAC",
            "service-account-issuer": url,
            "service-account-key-file": folder / "key",
            "service-account-signing-key-file": folder / "key",
        },
    }

    def ready():
        eventually((folder / "apiserver.key").exists)  # It is written after the certificate.
        trusted = ssl.create_default_context(cafile=certificate)
        return httpx.get(f"{url}/readyz", verify=trusted, trust_env=False).is_success

    def apply(objects, *flags):
        access = [f"--server={url}", f"--token={token}", f"--certificate-authority={certificate}"]
        own = [f"--kubeconfig={os.devnull}", f"--cache-dir={folder / 'cache'}"]
        command = [programs / "kubectl", *access, *own, "apply", "--filename=-", *flags]
        return output_of(*command, input=yaml.safe_dump_all(objects))

    with LocalStack(folder) as cluster:
        for name, flags in options.items():
            command = [programs / name, *(f"--{flag}={value}" for flag, value in flags.items())]
            cluster.start(name, command, ready)
        cluster.wait_until_ready()
        yield apply
        cluster.members["kube-apiserver"].kill()  # It would wait for etcd, which stops too.


@pytest.mark.parametrize("overlay", ["base", "gpu"])
def test_an_api_server_accepts_every_object_without_a_warning(overlays, apply, overlay):
    objects = overlays[overlay]
    apply([objects["Namespace", "conceptviews"]])
    strictly = "--dry-run=server", "--validate=strict", "--warnings-as-errors"
    assert len(apply(objects.values(), *strictly).splitlines()) == len(objects)


def test_every_container_has_probes_and_resources(overlays):
    workloads = [each for each in overlays["base"].values() if "template" in each.get("spec", {})]
    assert len(workloads) == len(SERVICES) + 5
    for container in map(container_of, workloads):
        assert {"readinessProbe", "livenessProbe"} <= set(container)
        assert container["resources"]["requests"].keys() == {"cpu", "memory"}


def test_a_variable_is_defined_before_it_is_used(overlays):
    """Kubernetes would leave `$(NAME)` in a password as it is, without a word."""
    for (kind, _), workload in overlays["base"].items():
        if kind == "Deployment":
            known = set()
            for variable in container_of(workload)["env"]:
                used = variable.get("value", "").partition("$(")[2].partition(")")[0]
                assert not used or used in known
                known.add(variable["name"])


@pytest.mark.parametrize("service", SERVICES)
def test_each_service_scales_on_its_own_queue_and_two_have_a_gpu(overlays, service):
    name = f"worker-{service}"
    autoscaler = overlays["gpu"]["HorizontalPodAutoscaler", name]["spec"]
    assert autoscaler["scaleTargetRef"]["name"] == name
    (metric,) = autoscaler["metrics"]
    assert metric["external"]["metric"]["selector"] == {"matchLabels": {"service": service}}

    worker = overlays["gpu"]["Deployment", name]
    container, wants_gpu = container_of(worker), service in ("extraction", "training")
    assert ("nvidia.com/gpu" in container["resources"]["limits"]) == wants_gpu
    mounted = {each["mountPath"] for each in container["volumeMounts"]}
    assert ("/dev/shm" in mounted, "/tmp" in mounted) == (wants_gpu, True)
    build = {"extraction": "-gpu-pytorch", "training": "-gpu"}.get(service, "")
    assert container["image"] == f"conceptviews:0.1.0{build}"
    (stop,) = (v["value"] for v in container["env"] if v["name"] == "CONCEPTVIEWS_STOP_SECONDS")
    assert int(stop) < worker["spec"]["template"]["spec"]["terminationGracePeriodSeconds"]
