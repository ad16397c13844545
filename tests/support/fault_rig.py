"""A stack whose lattice workers can be made to wait or die, and small jobs to run on it."""

import json
import random
import sys
import zlib
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import redis

from conceptviews.api.client import Client
from deploy.local_stack import LocalStack
from tests.support.stack import eventually

WORKERS = ("worker-1", "worker-2")
_ATTRIBUTES = 7


@dataclass(frozen=True)
class Rig:
    stack: LocalStack
    client: Client
    redis: redis.Redis

    def context(self, name):
        """A random context that depends on the name alone."""
        file = self.stack.folder / f"{name}.csv"
        lines = ["," + ",".join(f"a{j}" for j in range(_ATTRIBUTES))]
        for i, row in enumerate(_rows(name)):
            lines.append(f"o{i}," + ",".join(str(int(j in row)) for j in range(_ATTRIBUTES)))
        file.write_text("\n".join(lines) + "\n")
        return file

    def submit(self, name, **options):
        return self.client.submit({"kind": "lattice", "context": self.context(name), **options})

    def hold(self, name):
        """Submit a job, and wait until a worker is in the middle of counting its concepts."""
        job = self.submit(name)
        eventually(lambda: self.counts(name))
        return job

    def let_go(self, name):
        (self.stack.folder / f"{name}.go").touch()

    def runs(self):
        """Every start of a step on any worker."""
        lines = (self.stack.folder / "runs").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines]

    def counts(self, name):
        return [
            run for run in self.runs() if (run["name"], run["kind"]) == (name, "count_concepts")
        ]

    def counting_step(self, job):
        return next(s for s in self.client.status(job).steps if s.label == "counting concepts")

    def worker_of(self, run):
        workers = (self.stack.members[name] for name in WORKERS)
        return next(w for w in workers if w.process and w.process.pid == run["worker"])

    def assert_right(self, job, name):
        assert self.client.wait(job, progress=False)["concepts"] == concepts_by_brute_force(name)

    def log(self, *members):
        return "".join(self.stack.members[name].log.read_text() for name in members)


@contextmanager
def fault_rig(folder, lease_seconds):
    (folder / "runs").touch()
    settings = {
        "CONCEPTVIEWS_LEASE_SECONDS": str(lease_seconds),
        "CONCEPTVIEWS_STOP_SECONDS": "0.5",
        "CONCEPTVIEWS_PROCESSES": "1",
        "FAULTS": str(folder),
        "PYTHONPATH": ":".join([str(Path(__file__).parents[2]), *sys.path]),
    }
    with LocalStack(folder, settings=settings) as stack:
        stack.start_servers()
        stack.start_gateway()
        stack.start_worker("coordinator", ["coordinator"])
        for name in WORKERS:
            command = [sys.executable, "-m", "tests.support.faulty_worker"]
            stack.start_worker(name, ["lattice"], command)
        stack.wait_until_ready()
        url = stack.settings["CONCEPTVIEWS_REDIS_URL"]
        yield Rig(stack, Client(stack.url), redis.Redis.from_url(url, decode_responses=True))


def concepts_by_brute_force(name):
    """A concept for each distinct extent of a set of attributes."""
    rows = _rows(name)
    sizes = range(_ATTRIBUTES + 1)
    subsets = (set(chosen) for size in sizes for chosen in combinations(range(_ATTRIBUTES), size))
    return len({tuple(subset <= row for row in rows) for subset in subsets})


def _rows(name):
    chance = random.Random(zlib.crc32(name.encode()))
    return [{j for j in range(_ATTRIBUTES) if chance.random() < 0.6} for _ in range(20)]
