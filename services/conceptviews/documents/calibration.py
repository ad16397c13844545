"""Scores as probabilities, by one temperature (Guo et al., 2017), which changes no decision."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax


def fit_temperature(scores: NDArray[np.float64], labels: NDArray[np.intp]) -> float:
    """The T under which softmax(scores / T) fits the labels of held-out documents best.

    A few documents that are all right would ask for certainty. So, as in Platt's scaling, each of
    n labels is taken to be wrong with probability 1 / (n + 2).
    """
    doubt = 1 / (len(labels) + 2)
    targets = np.full(scores.shape, doubt / (scores.shape[1] - 1))
    targets[np.arange(len(labels)), labels] = 1 - doubt

    def loss(log_temperature: float) -> float:
        fit = -np.sum(targets * log_softmax(scores / np.exp(log_temperature), axis=1))
        return fit + log_temperature**2 / 2  # Where the scores tell nothing, T stays 1.

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 5), options={"xatol": 1e-3}).x))
