"""`make stack`: the processes of docker-compose.yml on this machine's loopback, without Docker."""

import shlex
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from conceptviews.registry import SERVICES
from deploy.local_stack import LocalStack
from deploy.member import StackError

WORKERS = ("coordinator", *SERVICES)
_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


def main(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8000,
    state: Annotated[Path, typer.Option(help="For data, logs and passwords.")] = Path(
        ".cache/stack"
    ),
    worker: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SERVICES",
            help="Start a worker for these services, separated by commas, or for 'all'. "
            "Repeat it for more workers. The default is one for each service.",
        ),
    ] = None,
    flower: bool = True,
) -> None:
    for stop_signal in _STOP_SIGNALS:
        if signal.getsignal(stop_signal) != signal.SIG_IGN:  # As under nohup.
            signal.signal(stop_signal, _stop_once)
    workers = [[] if names == "all" else names.split(",") for names in worker or WORKERS]
    if all(services and "coordinator" not in services for services in workers):
        workers.append(["coordinator"])
    try:
        with suppress(KeyboardInterrupt), LocalStack(state, port) as stack:
            stack.start_servers()
            stack.start_gateway()
            for number, services in enumerate(workers):
                stack.start_worker(f"{number}-{'-'.join(services) or 'all'}", services)
            if flower:
                stack.start_flower()
            stack.wait_until_ready()
            _announce(stack, flower)
            while True:
                time.sleep(1)
                for name in stack.revive():
                    print(f"{name} ended, and is started again; see its log", file=sys.stderr)
    except StackError as error:
        sys.exit(f"stack: {error}")


def _stop_once(*_: object) -> None:
    """`make` repeats a signal to its group. That must not cut the stop short and leave servers."""
    for stop_signal in _STOP_SIGNALS:
        signal.signal(stop_signal, lambda *_: None)
    raise KeyboardInterrupt


def _announce(stack: LocalStack, flower: bool) -> None:
    settings = stack.folder / "settings.sh"
    lines = (f"export {name}={shlex.quote(value)}\n" for name, value in stack.settings.items())
    settings.touch(mode=0o600)
    settings.write_text("".join(lines))
    print(f"conceptviews is at {stack.url}")
    if stack.own_token:
        print(f"This link signs you in: {stack.url}/?token={stack.own_token}")
    if flower:
        print(f"Flower is at {stack.flower_url} (user flower, password {stack.flower_password})")
    print(f"Logs are in {stack.folder / 'logs'}")
    print(f"To add a worker: source {shlex.quote(str(settings))} && conceptviews worker SERVICE")
    print("Ctrl-C stops it all.", flush=True)


if __name__ == "__main__":
    typer.run(main)
