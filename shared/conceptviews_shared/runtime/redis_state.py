"""The connection to Redis, and the names of all that is kept there."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from conceptviews_shared.errors import BadInput, Unavailable
from conceptviews_shared.settings import Settings

SOCKET_TIMEOUT_SECONDS = 10
# What redis-py and Celery both read, and read alike.
_URL = re.compile(
    r"rediss?://([^/?#\[\]]*@)?([\w.-]+|\[[\w:]+\])(:(?P<port>\d{1,5}))?(/\d*)?(\?[^@]*)?"
)

# redis-py types each reply as "a value or an awaitable", which no caller can use.
Redis = Any

# The prefix is the format's version. A name that ends in a colon takes an id after it.
_PREFIX = "conceptviews-v1:"
JOB = _PREFIX + "job:"  # A JobRecord. An empty string once the job has been deleted.
OPEN_JOBS = _PREFIX + "open-jobs"  # The jobs that have not ended.
STARTED_JOBS = _PREFIX + "started-jobs"  # Those of which a worker has taken a step.
UNSETTLED_JOBS = _PREFIX + "unsettled-jobs"  # Open, or ended with their record yet to be stored.
WOKEN_JOBS = _PREFIX + "woken-jobs"  # Those with news for a coordinator.
IDEMPOTENCY_KEYS = _PREFIX + "idempotency-keys"  # Key to job id.
RESTORED = _PREFIX + "restored"  # Missing only when Redis is new or has lost its data.
STEPS_OF_JOB = _PREFIX + "steps-of:"
STEP = _PREFIX + "step:"  # A StepEntry.
CALL = _PREFIX + "call:"
LEASE = _PREFIX + "lease:"  # Expires unless the step's worker renews it.
QUEUED_STEPS = _PREFIX + "queued:"  # By service.
QUEUED_OF_JOB = _PREFIX + "queued-of:"  # By job and service, as JOB:SERVICE.
SERVED = _PREFIX + "served"  # The open jobs, by the seconds of workers' time that they have had.
RUNNING_STEPS = _PREFIX + "running:"  # By service.
FINISHED_COUNTS = _PREFIX + "finished-counts"
FINISHED_SECONDS = _PREFIX + "finished-seconds"


def queued_of(job_id: str, service: str) -> str:
    return f"{QUEUED_OF_JOB}{job_id}:{service}"


def redis_url(settings: Settings) -> str:
    url = settings.redis_url.get_secret_value() if settings.redis_url else ""
    if not (parts := _URL.fullmatch(url)) or int(parts["port"] or 0) >= 2**16:
        hint = ", and percent-encode the password's punctuation" * ("@" in url)
        raise BadInput(
            f"CONCEPTVIEWS_REDIS_URL: set it to a URL such as redis://localhost:6379/0{hint}"
        )
    return url


def connect(settings: Settings) -> Redis:
    return redis.Redis.from_url(
        redis_url(settings),
        decode_responses=True,
        socket_timeout=SOCKET_TIMEOUT_SECONDS,
        socket_connect_timeout=SOCKET_TIMEOUT_SECONDS,
        # Once, for a connection that died in the pool. The reconciler must see longer outages.
        retry=Retry(NoBackoff(), 1),
    )


@contextmanager
def reaching_redis() -> Iterator[None]:
    try:
        yield
    except redis.AuthenticationError as error:
        raise Unavailable("Redis refuses the password in CONCEPTVIEWS_REDIS_URL") from error
    except redis.RedisError as error:
        raise Unavailable(f"Redis does not serve ({type(error).__name__})") from error
