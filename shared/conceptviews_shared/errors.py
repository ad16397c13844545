"""The errors that reach users as a message, with no traceback."""

from collections.abc import Iterator
from importlib.util import find_spec


class BadInput(ValueError):
    """The user's files or options cannot give a result. The message names the file and the cause.

    It is never retried, and a command exits with status 2.
    """


class JobFailed(RuntimeError):
    """A job ended without a result, for a cause other than its input."""


class DiskFull(OSError):
    """The message names the folder that has no room."""


class UnknownJob(LookupError):
    """No job has this id."""


class QueueFull(RuntimeError):
    """As many jobs wait or run as `max_queued_jobs` allows."""


class Conflict(RuntimeError):
    """An idempotency key came again with another job, or a job to delete has not ended."""


class Unavailable(RuntimeError):
    """Redis or the store is away. Asking again later may work."""


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """`error`, the error that it was raised from or while handling, and so on."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Say how to install `extra` if its `module` is missing."""
    if find_spec(module) is None:
        raise BadInput(
            f"{purpose} needs the '{extra}' extra. In a clone of conceptviews, run: "
            f"pip install '.[{extra}]'"
        )
