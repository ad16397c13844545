"""The compose file and the Kubernetes manifests, as their own tools read them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import yaml

from deploy.programs import install

PROJECT = Path(__file__).parents[2]
TOOLS = ("docker-compose", "kustomize")


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def new_secrets():
    return output_of("sh", PROJECT / "deploy" / "secrets.sh")


def compose_services(folder, secrets):
    (folder / ".env").write_text(secrets)
    files = ["--file", PROJECT / "docker-compose.yml", "--env-file", folder / ".env"]
    command = [install(*TOOLS) / "docker-compose", *files, "config", "--format", "json"]
    return json.loads(output_of(*command, env={"PATH": os.environ["PATH"]}))["services"]


def kustomized(folder, overlay):
    """The objects of an overlay, by kind and name."""
    copy = shutil.copytree(PROJECT / "deploy" / "kubernetes", folder / overlay)
    (copy / "base" / ".env").write_text(new_secrets())
    text = output_of(install(*TOOLS) / "kustomize", "build", copy / overlay)
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text)}


def container_of(workload):
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    return container
