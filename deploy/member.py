"""One process of a local stack."""

import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import redis

_START_SECONDS = 180


class StackError(RuntimeError):
    pass


@dataclass
class Member:
    """It can be killed and started again, with the same command, settings and log."""

    command: list[str]
    environment: dict[str, str]
    log: Path
    ready: Callable[[], object]
    process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the stack, which stops them in order.
            )

    @property
    def alive(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.process:
            if not self.alive:
                tail = self.log.read_text(errors="replace")[-2000:]
                raise StackError(f"{self.log.stem} ended with {self.process.returncode}:\n{tail}")
            with suppress(httpx.TransportError, redis.RedisError):
                if self.ready():
                    return
            if time.monotonic() > deadline:
                raise StackError(f"{self.log.stem} did not start; see {self.log}")
            time.sleep(0.1)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None
