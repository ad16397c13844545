"""The types of arrays with one value for each row, and the rows of each class."""

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]
Floats = NDArray[np.floating]


def members_of(labels: Indices) -> list[Indices]:
    """The rows of each class that has any."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def codes_of(values: np.ndarray) -> Indices:
    """Number the distinct values from 0 in their sorted order. A missing value gets -1."""
    if values.dtype.kind in "biuf":
        codes = np.unique(values, return_inverse=True)[1]
        return np.where(np.isnan(values), -1, codes)
    import pandas as pd

    codes, distinct = pd.factorize(values, sort=True)
    empty_text = values.dtype.kind in "OU" and len(distinct) > 0 and distinct[0] == ""
    return (codes - empty_text).clip(-1).astype(np.int64)


def commonest_share(classes: Indices) -> float:
    """How often always answering with the commonest class would be right."""
    return float(np.bincount(classes).max() / len(classes))
