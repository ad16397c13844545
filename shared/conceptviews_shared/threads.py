"""The thread pools of the native libraries that are loaded, such as BLAS and OpenMP."""

import sys
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


def thread_pools() -> ThreadpoolController:
    """They are slow to find, so they are sought again only after an import."""
    return _pools(len(sys.modules))


@lru_cache(maxsize=1)
def _pools(modules: int) -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> Any:
    """Limit BLAS at once. In a `with` statement, the old limits return at its end."""
    return thread_pools().limit(limits=1, user_api="blas")
