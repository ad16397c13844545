"""Objects that only the caller's process has, such as a model in memory or a DataLoader."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Record

RESOURCE_FIELD = '"in_memory":'
"""What the JSON of a message has if it holds a resource, at any depth."""
_LENT: dict[str, Any] = {}


class Resource(Record):
    """Stands for such an object in a job or a step. A step that holds one runs in that process."""

    in_memory: str
    """A random name. The object may change unseen, so no later job reuses such a step."""

    @property
    def value(self) -> Any:
        if self.in_memory not in _LENT:
            raise BadInput("an object in memory can only be used by the process that has it")
        return _LENT[self.in_memory]


@contextmanager
def lend(value: object) -> Iterator[Resource]:
    """Let steps in this process use `value`, while the context lasts."""
    resource = Resource(in_memory=secrets.token_hex(16))
    _LENT[resource.in_memory] = value
    try:
        yield resource
    finally:
        del _LENT[resource.in_memory]
