"""The forward pass, and the check that the view reproduces the model's own output."""

import math
from collections.abc import Sequence

import numpy as np

from conceptviews.extraction.models.network import Network, blamed_on
from conceptviews_shared.errors import BadInput

# Sixteen ImageNet images. Fewer are slower, and more gain little for their memory.
BATCH_VALUES = 2_500_000
MAX_BATCH = 256
# Of the largest that a logit could be. Half precision keeps two or three digits.
_TOLERANCE, _HALF_TOLERANCE = 1e-4, 2e-2


def batch_size(shape: Sequence[int]) -> int:
    """For objects of this shape. It never depends on the machine, so neither does rounding."""
    return min(MAX_BATCH, max(1, BATCH_VALUES // math.prod(shape)))


def checked_activations(network: Network, batch: np.ndarray) -> tuple[np.ndarray, float]:
    """The object view of a batch (objects × neurons), and the self-check's largest error."""
    batch = as_input(network, batch)
    with blamed_on(network.name, f"it fails on input of shape {batch.shape}"):
        features, output = _forward(network, batch)
    activations = features.astype(np.float32).mean(axis=1)
    tolerance = _HALF_TOLERANCE if features.dtype.itemsize < 4 else _TOLERANCE
    return activations, _self_check(network, activations, output.reshape(len(batch), -1), tolerance)


def as_input(network: Network, values: np.ndarray) -> np.ndarray:
    """In the model's type. A cast to integers would cut off fractions and wrap round in silence."""
    with np.errstate(invalid="ignore"):
        cast = np.ascontiguousarray(values, network.input_dtype)
    if cast.dtype.kind in "iu" and not np.array_equal(cast, values):
        raise BadInput(
            f"{network.name}: it takes whole numbers ({cast.dtype}), and was given others, from "
            f"{values.min():g} to {values.max():g}; check the data and the preprocessing"
        )
    return cast


def _forward(network: Network, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if (fixed := network.batch_size) is None:
        return network.forward(batch)
    padded = np.resize(batch, (math.ceil(len(batch) / fixed) * fixed, *batch.shape[1:]))
    parts = [network.forward(padded[at : at + fixed]) for at in range(0, len(padded), fixed)]
    features, output = (np.concatenate(each)[: len(batch)] for each in zip(*parts, strict=True))
    return features, output


def _self_check(
    network: Network, activations: np.ndarray, output: np.ndarray, tolerance: float
) -> float:
    """Compare link(O Wᵀ + b) with `output`, and refuse a model for which they differ."""
    head, link = network.head, network.head.last_map.output
    # The view's own check names objects with NaN.
    usable = np.isfinite(activations).all(axis=1) & np.isfinite(head.weights_bound)
    activations, output = activations[usable], output[usable].astype(np.float64)
    if not len(activations):
        return 0.0
    # Not BLAS, whose threads would go on spinning through the next forward pass.
    logits = np.einsum("on,cn->oc", activations, head.weights).astype(np.float64) + head.bias
    bound = np.linalg.norm(activations.astype(np.float64), axis=1) * head.weights_bound
    slack = tolerance * (bound + np.abs(head.bias).max())
    if link == "other":
        errors, slack = _prediction_errors(logits, output), slack + 1e-6
    elif output.shape == logits.shape:
        errors, slack = np.abs(_LINKS[link](logits) - output).max(axis=1), slack + tolerance / 10
    else:
        errors = np.full(len(logits), np.inf)
    if not (errors <= slack).all():
        raise BadInput(
            f"{network.name}: the self-check failed: the weights and bias of the layer "
            f"{head.last_map.layer} do not reproduce the model's output, one score a class. "
            "If another layer decides its predictions, name it with --layer"
        )
    return float(errors.max())


def _prediction_errors(logits: np.ndarray, output: np.ndarray) -> np.ndarray:
    """How far the logit of the class that the model chose lies below the largest."""
    if output.shape == logits.shape and logits.shape[1] > 1:
        chosen = output == output.max(axis=1, keepdims=True)
    elif output.shape[1] == 1:  # The class's number itself.
        logits = np.hstack([-logits, logits]) / 2 if logits.shape[1] == 1 else logits
        chosen = output.round() == np.arange(logits.shape[1])
    else:
        return np.full(len(logits), np.inf)
    return logits.max(axis=1) - np.where(chosen, logits, -np.inf).max(axis=1)


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


_LINKS = {
    "logits": lambda logits: logits,
    "softmax": lambda logits: np.exp(_log_softmax(logits)),
    "log-softmax": _log_softmax,
    "sigmoid": lambda logits: (1 + np.tanh(logits / 2)) / 2,
}
