"""Minimising a smooth loss."""

from collections.abc import Callable
from functools import cache
from typing import Any

from scipy.optimize import OptimizeResult, minimize
from threadpoolctl import ThreadpoolController

from conceptviews_shared.stats.arrays import Floats

_libraries = cache(ThreadpoolController)


def lbfgs(
    loss_and_gradient: Callable[[Floats], tuple[float, Floats]], start: Floats, **options: Any
) -> OptimizeResult:
    """SciPy's L-BFGS-B on one thread, with the loss on all of them.

    NumPy and SciPy each bring a BLAS, and the idle threads of one would take the other's cores.
    """
    with _libraries().limit(limits=1, user_api="blas") as limit:

        def on_all_threads(point: Floats) -> tuple[float, Floats]:
            limit.restore_original_limits()
            found = loss_and_gradient(point)
            _libraries().limit(limits=1, user_api="blas")
            return found

        return minimize(on_all_threads, start, jac=True, method="L-BFGS-B", **options)
