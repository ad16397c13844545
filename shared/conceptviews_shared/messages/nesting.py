"""Finding messages inside a message."""

from collections.abc import Iterator

from conceptviews_shared.messages.base import Message


def nested(value: object) -> Iterator[Message]:
    """Every message in `value`, at any depth, each before those that it holds."""
    if isinstance(value, Message):
        yield value
        value = [field for _, field in value]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from nested(each)
