"""What a caller may ask of a lattice, what that may cost, and the threads that share the work."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import PurePath
from typing import Annotated, TypeVar

from pydantic import Field

from conceptviews_shared.errors import BadInput

A = TypeVar("A")
B = TypeVar("B")

DEFAULT_BUDGET = 200_000_000
READS_PER_UNIT = 128
MAX_STORED_BYTES = 2 * 2**30


class TooLarge(BadInput):
    """A computation is past its budget, or past a fixed limit on memory."""

    def __init__(self, message: str, *, by_budget: bool = False, by_support: bool = True) -> None:
        """The flags say whether a larger budget, or a higher minimum support, could help."""
        super().__init__(message)
        self.by_budget, self.by_support = by_budget, by_support

    def advice(self, for_support: str, for_budget: str) -> str:
        """The message, and those of these remedies that could help."""
        remedies = ", or ".join([for_support] * self.by_support + [for_budget] * self.by_budget)
        return f"{self}. {remedies[0].upper()}{remedies[1:]}" if remedies else str(self)


def past_budget(found: str) -> TooLarge:
    return TooLarge(f"the budget was spent after {found}", by_budget=True)


def check_room(size: int, what: str) -> None:
    """Raise TooLarge if `what` takes more bytes than may be stored."""
    if size > MAX_STORED_BYTES:
        raise TooLarge(f"{what} do not fit in {MAX_STORED_BYTES >> 30} GB")


@dataclass(frozen=True)
class Effort:
    budget: int = DEFAULT_BUDGET
    """In units of work: a concept costs one for each word of 64 bits that it takes, and so do 128
    words read in looking for it. Neither the clock nor the threads change a result."""
    threads: int = 1
    progress: Callable[[float, float], None] = lambda done, total: None

    def unbounded(self) -> "Effort":
        """The same threads with no budget or progress, for a lattice that is known to be small."""
        return Effort(2**62, self.threads)


DEFAULT_EFFORT = Effort()


def in_order(work: Callable[[A], B], pieces: Iterable[A], threads: int) -> Iterator[B]:
    """`map` on threads that run only a little ahead, so memory is bounded and stopping is quick."""
    if threads == 1:
        yield from map(work, pieces)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[B]] = deque()
        for piece in pieces:
            running.append(pool.submit(work, piece))
            if len(running) > threads:
                yield running.popleft().result()
        for future in running:
            yield future.result()


MAX_NODES = 300
MAX_BUDGET = 10**15
MAX_SUPPORT = 10**12
Budget = Annotated[int, Field(ge=1, le=MAX_BUDGET)]
Support = Annotated[int, Field(ge=0, le=MAX_SUPPORT)]
NodeLimit = Annotated[int, Field(ge=2, le=MAX_NODES)]


def format_of(path: PurePath, formats: Collection[str]) -> str:
    """Which of `formats` the name of an output asks for."""
    if (suffix := path.suffix[1:].lower()) not in formats:
        raise BadInput(f"{path}: this file's name must end in one of .{', .'.join(formats)}")
    return suffix
