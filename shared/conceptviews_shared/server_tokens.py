"""The token that `serve` makes for itself, in a file that only the same user's client can read.

Each start makes a new token, so the file that a killed server leaves behind opens nothing.
"""

import ipaddress
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from conceptviews_shared.errors import BadInput


class LocalServer(NamedTuple):
    address: str
    token: str


@contextmanager
def published_token(address: str, port: int, token: str) -> Iterator[None]:
    """Keep the token's file for as long as the server listens on that address."""
    file = _file_of(address, port)
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile("w", dir=file.parent, delete=False) as private:
            private.write(token)
        Path(private.name).replace(file)
    except OSError as error:
        raise BadInput(
            f"cannot keep the server's token in {file.parent}: {error.strerror}; "
            "set CONCEPTVIEWS_API_TOKEN"
        ) from error
    try:
        yield
    finally:
        file.unlink(missing_ok=True)


def loopback_addresses(host: str) -> list[str]:
    """Return the loopback addresses that a host's name stands for. Other hosts have none."""
    with suppress(ValueError):
        return [host] if ipaddress.ip_address(host).is_loopback else []
    return ["127.0.0.1", "::1"] if host == "localhost" else []


def find_local_server(host: str, port: int) -> LocalServer | None:
    """Return this user's server at that host and port, if it made its own token.

    Send the token to its `address` alone. Another user may hold the port on localhost's other one.
    """
    for address in loopback_addresses(host):
        with suppress(OSError):
            return LocalServer(address, _file_of(address, port).read_text())
    return None


def _file_of(address: str, port: int) -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    # The machines of a cluster share a home folder, and each has its own 127.0.0.1.
    name = f"{socket.gethostname()}-{address.replace(':', '_')}-{port}.token"
    return state / "conceptviews" / name
