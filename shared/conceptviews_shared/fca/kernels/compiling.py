"""Compiling a kernel with Numba, and keeping its machine code for the next process."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


def compiler(**options: object) -> Callable[[Callable[..., Any]], Any]:
    """A decorator like `njit(nogil=True, cache=True, **options)`."""

    def decorate(function: Callable[..., Any]) -> Any:
        compiled = njit(nogil=True, **options)(function)
        compiled._cache = _Cache(function)
        return compiled

    return decorate


class _Cache(FunctionCache):
    """Numba's own watches only a kernel's file, though what it calls is compiled into it too."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return *super()._index_key(signature, codegen), _fingerprint(self._py_func.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first set up its whole compiler, which takes a third of a second.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            return self.flush()


@cache
def _fingerprint(module: str) -> str:
    """Of a module's source and constants, and those of the kernels that it imports."""
    digest, modules = hashlib.sha256(), [module]
    for name in modules:
        digest.update(Path(sys.modules[name].__file__ or "").read_bytes())
        for value in vars(sys.modules[name]).values():
            if isinstance(value, int | float):
                digest.update(repr(value).encode())
            elif callable(value) and type(value).__module__.startswith("numba."):
                home = getattr(value, "__module__", "numba")
                modules += [] if home.startswith("numba") or home in modules else [home]
    return digest.hexdigest()
