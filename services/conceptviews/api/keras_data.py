"""The batches that Keras's `fit` takes, as arrays."""

from typing import Any

import numpy as np

from conceptviews_shared.errors import BadInput
from conceptviews_shared.views.building import as_array
from conceptviews_shared.views.labels import as_labels

_ENDLESS = -1  # tf.data.INFINITE_CARDINALITY


def is_keras_batches(data: Any) -> bool:
    """Whether this is a `tf.data.Dataset`, or a `PyDataset` or `Sequence` of Keras."""
    return hasattr(data, "as_numpy_iterator") or hasattr(data, "on_epoch_end")


def arrays_of(data: Any) -> dict[str, Any]:
    """`x`, `y` and `classes`, from a single pass, since the next may come in another order."""
    if not hasattr(data, "as_numpy_iterator"):
        batches = (data[at] for at in range(len(data)))
    elif data.cardinality() == _ENDLESS:
        raise BadInput("the data repeats without end; leave out its `repeat()`")
    else:
        batches = data.as_numpy_iterator()
    columns = zip(*(each if isinstance(each, tuple) else (each,) for each in batches), strict=True)
    arrays: dict[str, Any] = {}
    for key, column in zip("xy", columns, strict=False):
        parts = [as_array(f"the data's {key}", each) for each in column]
        if len({each.shape[1:] for each in parts}) > 1 or not parts[0].ndim:
            raise BadInput("the data must come in batches of one shape, as from `batch(32)`")
        arrays[key] = np.concatenate(parts)
    if not arrays:
        raise BadInput("the data is empty")
    if "y" in arrays:
        arrays["y"] = as_labels(arrays["y"], len(arrays["x"]), "the data's y")
        arrays["classes"] = getattr(data, "class_names", None)
    return arrays
