"""Telling users which documents and classes to look at."""

from collections.abc import Sequence

from conceptviews_shared.messages.base import Notice

MOST_NAMED = 10


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if names[MOST_NAMED:] else ""
    return ", ".join(name[:200] for name in names[:MOST_NAMED]) + more


def notice_of(code: str, what: str, names: Sequence[str]) -> list[Notice]:
    """A notice about `names`, or none if there are none."""
    return [Notice(code=code, message=f"{what}: {listed(names)}.")] if names else []
