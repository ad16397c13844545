"""Settings, each read from the environment variable `CONCEPTVIEWS_` + its name."""

import os
from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

GIB = 2**30


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class ThreadSettings(BaseSettings):
    """Apart from the others, which take longer to read than a small lattice takes to count."""

    model_config = SettingsConfigDict(env_prefix="CONCEPTVIEWS_", env_ignore_empty=True)

    threads: PositiveInt = Field(default_factory=cores)
    """How many threads the steps share. In a step's process, it is that step's share."""


class Settings(ThreadSettings):
    home: Path = Field(default_factory=lambda: Path.home() / ".cache" / "conceptviews")
    # Most steps use several cores, and each process may hold a model.
    processes: PositiveInt = Field(default_factory=lambda: max(1, cores() // 4))
    """How many steps an embedded job or a worker runs at once."""

    redis_url: SecretStr | None = None
    s3_endpoint: str | None = None
    s3_access_key: str | None = None
    s3_secret_key: SecretStr | None = None
    s3_role: bool = False
    """Take the keys from the AWS role of the pod, task or instance."""
    s3_region: str | None = None
    s3_bucket: str = "conceptviews"
    api_token: SecretStr | None = None

    cache_bytes: PositiveInt = 20 * GIB
    """How much of S3 a machine keeps under `home`, beside what running steps use."""
    decoded_bytes: NonNegativeInt = 8 * GIB
    """How much disk a step's process may fill with decoded images, for a job's next model."""
    lease_seconds: float = Field(default=15, ge=1, le=3600)
    """How long a worker may be silent before its step goes to another."""
    stop_seconds: float = Field(default=20, ge=0, le=86_400)
    """How long a worker that is told to stop lets its step run before handing it back."""
    heartbeat_file: Path | None = None
    """A worker touches it every few seconds while it reaches Redis, for health checks."""

    # ImageNet's training set is 1.3 million images in 148 GB.
    max_upload_bytes: PositiveInt = 256 * GIB
    max_unpacked_bytes: PositiveInt = 512 * GIB
    max_entries: PositiveInt = 2_000_000
    max_pixels: PositiveInt = 100_000_000
    max_queued_jobs: PositiveInt = 1000
