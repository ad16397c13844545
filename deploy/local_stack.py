"""Redis, MinIO, gateways, workers and Flower as local processes, for `make stack` and the tests."""

import fcntl
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Self

import httpx
import redis

from conceptviews_shared.server_tokens import find_local_server
from deploy.member import Member, StackError
from deploy.programs import SERVERS, install

LOOPBACK = "127.0.0.1"
_STOP_SECONDS = 30


class LocalStack:
    """`settings` are added to the environment of gateways and workers."""

    def __init__(self, folder: Path, port: int = 0, settings: Mapping[str, str] = {}) -> None:
        self.folder = folder.absolute()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for part in ("logs", "redis", "minio"):
            (self.folder / part).mkdir(exist_ok=True)
        self.members: dict[str, Member] = {}
        self._redis_port, self._s3_port, self._flower_port, free = free_ports(4)
        self._port = port or free
        self.url = f"http://{LOOPBACK}:{self._port}"
        self.flower_url = f"http://{LOOPBACK}:{self._flower_port}"
        # Neither server ties its data to its password, so each start has new ones.
        self._redis_password, self.flower_password = secrets.token_hex(16), secrets.token_hex(16)
        redis_url = f"redis://:{self._redis_password}@{LOOPBACK}:{self._redis_port}/0"
        self.settings = {
            "CONCEPTVIEWS_HOME": str(self.folder / "home"),
            "CONCEPTVIEWS_REDIS_URL": redis_url,
            "CONCEPTVIEWS_S3_ENDPOINT": f"http://{LOOPBACK}:{self._s3_port}",
            "CONCEPTVIEWS_S3_ACCESS_KEY": "conceptviews",
            "CONCEPTVIEWS_S3_SECRET_KEY": secrets.token_hex(16),
            **settings,
        }
        self._http = httpx.Client(trust_env=False)

    @property
    def own_token(self) -> str | None:
        """The token that the running gateway has made, if it was given none."""
        found = find_local_server(LOOPBACK, self._port)
        return found.token if found else None

    def start_servers(self) -> None:
        programs = install(*SERVERS)
        # In a file, since every user of a machine can read a command line.
        secret = self.folder / "redis" / "password.conf"
        secret.touch(mode=0o600)
        secret.write_text(f"requirepass {self._redis_password}\n")
        address = ["--bind", LOOPBACK, "--port", self._redis_port, "--dir", secret.parent]
        self.start(
            "redis",
            [programs / "redis-server", secret, "--appendonly", "yes", *address],
            redis.Redis.from_url(self.settings["CONCEPTVIEWS_REDIS_URL"]).ping,
        )
        address = ["--address", f"{LOOPBACK}:{self._s3_port}", "--certs-dir", self.folder / "certs"]
        self.start(
            "minio",
            [programs / "minio", "server", self.folder / "minio", *address],
            self._answers(self.settings["CONCEPTVIEWS_S3_ENDPOINT"] + "/minio/health/cluster"),
            MINIO_ROOT_USER=self.settings["CONCEPTVIEWS_S3_ACCESS_KEY"],
            MINIO_ROOT_PASSWORD=self.settings["CONCEPTVIEWS_S3_SECRET_KEY"],
            MINIO_BROWSER="off",
            MINIO_UPDATE="off",
        )
        self.wait_until_ready()

    def start_gateway(self, name: str = "gateway", port: int | None = None) -> Member:
        port = port or self._port
        try:  # Or whatever holds the port might answer for this gateway.
            socket.create_server((LOOPBACK, port)).close()
        except OSError as error:
            raise StackError(f"cannot listen on port {port}: {error.strerror}") from None
        command = [_script("conceptviews"), "serve", "--host", LOOPBACK, "--port", port]
        return self.start(name, command, self._answers(f"http://{LOOPBACK}:{port}/readyz"))

    def start_worker(
        self, name: str, services: Sequence[str], command: Sequence[object] = (), **settings: str
    ) -> Member:
        heartbeat = self.folder / "logs" / f"{name}.heartbeat"
        heartbeat.unlink(missing_ok=True)
        command = [*(command or [_script("conceptviews"), "worker"]), *services]
        settings["CONCEPTVIEWS_HEARTBEAT_FILE"] = str(heartbeat)
        return self.start(name, command, heartbeat.exists, **settings)

    def start_flower(self) -> Member:
        return self.start(
            "flower",
            [_script("celery"), "flower", f"--address={LOOPBACK}", f"--port={self._flower_port}"],
            self._answers(f"{self.flower_url}/healthcheck"),
            CELERY_BROKER_URL=self.settings["CONCEPTVIEWS_REDIS_URL"],
            FLOWER_BASIC_AUTH=f"flower:{self.flower_password}",
            FLOWER_READ_ONLY="true",
        )

    def start(
        self, name: str, command: Sequence[object], ready: Callable[[], object], **variables: str
    ) -> Member:
        environment = {**os.environ, **self.settings, **variables}
        log = self.folder / "logs" / f"{name}.log"
        member = self.members[name] = Member(list(map(str, command)), environment, log, ready)
        member.start()
        return member

    def stop(self, *names: str) -> None:
        """Ask the members to end, and kill those that take too long."""
        members = [self.members.pop(name) for name in names]
        running = [member.process for member in members if member.process]
        for process in running:
            process.terminate()
        deadline = time.monotonic() + _STOP_SECONDS
        for process in running:
            with suppress(subprocess.TimeoutExpired):
                process.wait(deadline - time.monotonic())
        for member in members:
            member.kill()

    def wait_until_ready(self) -> None:
        for member in self.members.values():
            member.wait_until_ready()

    def revive(self) -> list[str]:
        """Start whatever has died, as a container's supervisor would. Returns their names."""
        dead = [name for name, member in self.members.items() if not member.alive]
        for name in dead:
            self.members[name].start()
        return dead

    def _answers(self, url: str) -> Callable[[], bool]:
        return lambda: self._http.get(url).is_success

    def __enter__(self) -> Self:
        self._lock = (self.folder / "lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StackError(f"another stack is using {self.folder}") from None
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock, closing(self._http):
            try:
                self.stop(*(name for name in self.members if name not in ("redis", "minio")))
            finally:
                self.stop(*self.members)


def free_ports(count: int) -> list[int]:
    with ExitStack() as sockets:
        held = [sockets.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def _script(name: str) -> Path:
    return Path(sys.executable).with_name(name)
