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
