"""Minimising a smooth loss, or a sum of squares."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import OptimizeResult, minimize

from conceptviews_shared.stats.arrays import Floats
from conceptviews_shared.threads import one_blas_thread


def lbfgs(
    loss_and_gradient: Callable[[Floats], tuple[float, Floats]], start: Floats, **options: Any
) -> OptimizeResult:
    """SciPy's L-BFGS-B on one thread, with the loss on all of them.

    NumPy and SciPy each bring a BLAS, and the idle threads of one would take the other's cores.
    """
    with one_blas_thread() as limit:

        def on_all_threads(point: Floats) -> tuple[float, Floats]:
            limit.restore_original_limits()
            found = loss_and_gradient(point)
            one_blas_thread()
            return found

        return minimize(on_all_threads, start, jac=True, method="L-BFGS-B", **options)


def solve_positive(matrix: Floats, values: Floats) -> Floats:
    """Solve a positive definite system in its own precision, where NumPy would take double."""
    try:
        return np.ascontiguousarray(cho_solve(cho_factor(matrix), values))
    except np.linalg.LinAlgError:  # Rounding has made it indefinite.
        return np.linalg.solve(matrix, values)
