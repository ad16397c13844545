"""Servers and tools from conda-forge, installed into the checkout's `.cache/` on first use."""

import asyncio
import fcntl
import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CACHE = Path(__file__).resolve().parent.parent / ".cache" / "conda"
SERVERS = ("redis-server", "minio-server")


def install(*packages: str) -> Path:
    """The folder that holds the programs of `packages`."""
    prefix = CACHE / hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "installed").exists():
            with ThreadPoolExecutor() as thread:  # Playwright may be running a loop in this one.
                thread.submit(asyncio.run, _install(packages, prefix)).result()
            (prefix / "installed").touch()
    return prefix / "bin"


async def _install(packages: tuple[str, ...], prefix: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=CACHE / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=CACHE / "packages", show_progress=False)
