"""Which artifacts a stored message leads to."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.storage.store import Store, artifact_key

_REFERENCE = re.compile(rb'"digest": ?"([0-9a-f]{64})", ?"size": ?(\d{1,18})[,}]')
_LONGEST_REFERENCE = 128


def references(text: bytes) -> Iterator[Artifact]:
    for digest, size in _REFERENCE.findall(text):
        yield Artifact(digest=digest.decode(), size=int(size))


def references_in(store: Store, key: str) -> Iterator[Artifact]:
    """Only messages refer to artifacts, and a message is a JSON object or list."""
    with suppress(FileNotFoundError), store.open(key) as content:
        if (text := content.read(1)) in (b"{", b"["):
            while block := content.read(2**20):
                text = text[-_LONGEST_REFERENCE:] + block  # A reference may straddle two blocks.
                yield from references(text)


def reachable(store: Store, artifacts: Iterable[Artifact]) -> set[Artifact]:
    """`artifacts`, and every one that they refer to, directly or not."""
    found = set(artifacts)
    unread = list(found)
    while unread:
        more = set(references_in(store, artifact_key(unread.pop()))) - found
        found |= more
        unread += more
    return found
