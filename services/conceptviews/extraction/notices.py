"""Notices that name a few of many things."""

from collections.abc import Iterable

from conceptviews_shared.messages.base import Notice

_SHOWN = 8


def some_of(things: Iterable[object]) -> str:
    names = list(map(str, things))
    more = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + more


def listing(code: str, heading: str, things: Iterable[object]) -> list[Notice]:
    """One notice, or none if there are no such things."""
    names = some_of(things)
    return [Notice(code=code, message=f"{heading}: {names}.")] if names else []
