"""Worker processes for a PyTorch model's input, which are those of a DataLoader."""

import gc
import multiprocessing
import os
import shutil
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from conceptviews_shared.errors import BadInput

_MOST_WORKERS = 32
_TRIAL_SECONDS = 5
# Several times what each has under way. A container has only 64 MB, unless it is given more.
_SHARED_BYTES_A_WORKER = 2**26

A = TypeVar("A")
B = TypeVar("B")

# Starting the workers takes longer than a small shard, so the last ones wait for the next.
_idle: dict[Hashable, Any] = {}


def has_workers(threads: int) -> bool:
    """They are forked, since a user's transform need not be fit for pickling."""
    if threads > 1 and sys.platform == "linux" and not multiprocessing.current_process().daemon:
        with suppress(OSError):
            room = shutil.disk_usage("/dev/shm").free
            return room > _SHARED_BYTES_A_WORKER * min(threads, _MOST_WORKERS)
    return False


def map_in_workers(
    work: Callable[[A], B], items: Iterable[A], threads: int, trial: Callable[[], object]
) -> Iterator[B] | None:
    """In order. `work` gives a named tuple, whose `values` come back through shared memory.

    None if there can be no workers, or if `trial`, a little of the work, does not succeed in one.
    """
    if (key := (work, threads)) in _idle:
        loader = _idle.pop(key)
    else:
        release_workers()
        loader = _loader(work, threads) if has_workers(threads) and _survives_fork(trial) else None
    if loader is None:
        _idle[key] = None
        return None
    loader.sampler.items = items

    def received(results: Iterator[Any]) -> Iterator[B]:
        for each in results:
            if isinstance(each, BadInput):
                raise each
            yield each if each.values is None else each._replace(values=each.values.numpy())
        _idle[key] = loader

    # The workers start here, since one that is forked from a pool's thread fails as it exits.
    return received(iter(loader))


def release_workers() -> None:
    _idle.clear()


def _survives_fork(trial: Callable[[], object]) -> bool:
    """A transform that uses a GPU fails in a forked process, and one that uses threads hangs."""

    def run() -> None:
        try:
            gc.freeze()
            sys.modules["torch"].set_num_threads(1)
            trial()
        except BaseException:
            os._exit(1)
        os._exit(0)

    (child := multiprocessing.get_context("fork").Process(target=run)).start()
    try:
        child.join(_TRIAL_SECONDS)
    finally:
        child.kill()
        child.join()
    return child.exitcode == 0


def _loader(work: Callable[[Any], Any], threads: int) -> Any:
    torch = sys.modules["torch"]
    return torch.utils.data.DataLoader(
        _Results(work),
        batch_size=None,
        sampler=_Items(),
        num_workers=min(threads, _MOST_WORKERS),
        collate_fn=lambda result: result,
        # A worker must not free what it inherits: that may lie on the GPU.
        worker_init_fn=lambda number: gc.freeze(),
        multiprocessing_context="fork",
        # The workers' seeds follow the caller's random stream, which stays as it is.
        generator=torch.Generator().set_state(torch.get_rng_state()),
        persistent_workers=True,
    )


@dataclass
class _Items:
    """A sampler whose items can be replaced."""

    items: Iterable[Any] = ()

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)


@dataclass(frozen=True)
class _Results:
    """A data set whose indices are the items themselves."""

    work: Callable[[Any], Any]

    def __getitem__(self, item: Any) -> Any:
        try:
            result = self.work(item)
        except BadInput as error:  # PyTorch would put a traceback into its message.
            return error
        from_numpy = sys.modules["torch"].from_numpy
        return (
            result if result.values is None else result._replace(values=from_numpy(result.values))
        )
