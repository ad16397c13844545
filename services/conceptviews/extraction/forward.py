"""The forward pass, and its two self-checks.

The first is that the head gives the model's output from the activations. The second is that a few
inputs get the same answer when the model is called on them plainly, one at a time.
"""

import math
from collections.abc import Sequence, Sized
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from conceptviews.extraction.models.network import (
    HALF,
    Network,
    OutOfMemory,
    blamed_on,
    differ,
    padded_runs,
)
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Notice
from conceptviews_shared.threads import one_blas_thread
from conceptviews_shared.views.scores import two_columns

# Sixteen ImageNet images. Fewer are slower, and more gain little for their memory.
BATCH_VALUES = 2_500_000
MAX_BATCH = 256
# A change of this share of the largest value is more than rounding, even in a quantised model.
_NOTICEABLE = 0.05
_BATCH_DEPENDENT = Notice(
    code="batch_dependent",
    message="The model's answer to an input changes with the other inputs of its batch. Look for "
    "batch normalisation without running statistics, or a recurrent or attention layer that lacks "
    "batch_first=True. Another batch size gives other results.",
)
_RANDOM_MODEL = Notice(
    code="random_model",
    message="The model answers at random even in evaluation mode, as with F.dropout that is not "
    "given training=self.training. Another run gives other results.",
)
_LEAST_PROBABILITY = np.finfo(np.float32).tiny


class CheckedBatch(NamedTuple):
    activations: np.ndarray
    """objects × features."""
    logits: np.ndarray | None
    """objects × classes, where no head can give them from the activations."""
    self_check_error: float
    output: np.ndarray
    """The model's own, with a row for each object."""


def batch_size(shape: Sequence[int]) -> int:
    """For objects of this shape. It is the same on every processor, and so is rounding."""
    return min(MAX_BATCH, max(1, BATCH_VALUES // math.prod(shape)))


def checked_activations(network: Network, batch: Any) -> CheckedBatch:
    """The object view of a batch: the tapped values, averaged over their positions.

    A batch of our own making is run in halves if memory runs out.
    """
    try:
        return _checked_activations(network, batch)
    except OutOfMemory:
        if not isinstance(batch, np.ndarray | list) or not (half := len(batch) // 2):
            raise
    a, b = (checked_activations(network, part) for part in (batch[:half], batch[half:]))
    return CheckedBatch(
        np.concatenate([a.activations, b.activations]),
        None if a.logits is None or b.logits is None else np.concatenate([a.logits, b.logits]),
        max(a.self_check_error, b.self_check_error),
        np.concatenate([a.output, b.output]),
    )


def _checked_activations(network: Network, batch: Any) -> CheckedBatch:
    failure = "it fails on this data"
    if isinstance(batch, np.ndarray):
        batch, failure = as_input(network, batch), f"it fails on input of shape {batch.shape}"
    with blamed_on(network.name, failure):
        values, output = tapped_values(network, batch)
        # A loader's batch may have any layout, so only the model can count its objects.
        count = len(batch if isinstance(batch, np.ndarray | list) else values)
        positions = values.reshape(count, -1, values.shape[-1])
    activations = positions.astype(np.float32, copy=False).mean(axis=1)
    # A model that ends in `squeeze()` drops the axis of a lone object.
    has_scores = (count == 1 or output.shape[:1] == (count,)) and output.dtype.kind not in "biu"
    if sum(size > 1 for size in output.shape[1:]) > 1 or not (network.tap.head or has_scores):
        raise BadInput(
            f"{network.name}: it is no classifier: for {count} objects it gives {output.dtype} "
            f"of shape {output.shape}, and not one score for each class"
        )
    output = output.reshape(count, -1)
    if network.tap.head is None:
        return CheckedBatch(activations, _logits(network, output), 0.0, output)
    rounding = HALF if values.dtype.itemsize < 4 else network.rounding
    error = _check_head(network, activations, output, rounding)
    return CheckedBatch(activations, None, error, output)


def check_one_at_a_time(network: Network, batch: Any, together: CheckedBatch) -> list[Notice]:
    """Compare the first and last row of a batch with the model's answers to those inputs alone.

    A model that is itself random, or depends on its batch, gets a notice. If we are the cause of
    the difference, the model is refused.
    """
    share = max(_NOTICEABLE, 5 * network.rounding)
    batch = as_input(network, batch) if isinstance(batch, np.ndarray) else batch

    def ours(one: Any) -> np.ndarray:
        return checked_activations(network, one).output

    plain = ours if network.batch_size else network.plain or ours
    for row in {0, len(together.output) - 1}:
        one, output = batch[row : row + 1], together.output[row]
        alone = np.empty(0)
        with suppress(BadInput), blamed_on(network.name, "it takes no batch of one"):
            alone = plain(one).ravel()
        if alone.shape != output.shape:  # The batch cannot be cut into its objects.
            return []
        if differ(alone, output, share, np.abs(together.output).max()):
            if differ(alone, plain(one).ravel(), network.rounding):
                return [_RANDOM_MODEL]
            if not differ(alone, ours(one).ravel(), share):
                return [_BATCH_DEPENDENT]
            raise BadInput(
                f"{network.name}: the self-check failed: it answers otherwise while its layers "
                "are watched. Compute its activations yourself, and give them as a view"
            )
    return []


def _logits(network: Network, output: np.ndarray) -> np.ndarray:
    """The model's own scores, with its softmax or sigmoid undone."""
    scores, tap = output.astype(np.float32), network.tap
    sum_to_1 = (
        scores.shape[1] > 1 and scores.min() >= 0 and np.allclose(scores.sum(1), 1, atol=1e-2)
    )
    if tap.ends_in_sigmoid or (tap.is_probability and not sum_to_1):
        scores = _log(scores) - _log(1 - scores)
    elif sum_to_1:
        scores = _log(scores)
    return two_columns(scores)


def _log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, _LEAST_PROBABILITY))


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


def tapped_values(network: Network, batch: Sized) -> tuple[np.ndarray, np.ndarray]:
    """`network.forward`, for a batch of any size."""
    if (fixed := network.batch_size) is None or not isinstance(batch, np.ndarray):
        return network.forward(batch)
    parts = [network.forward(part) for part in padded_runs(batch, fixed)]
    features, output = (np.concatenate(each)[: len(batch)] for each in zip(*parts, strict=True))
    return features, output


def _check_head(
    network: Network, activations: np.ndarray, output: np.ndarray, rounding: float
) -> float:
    """Compare link(O Wᵀ + b) with `output`, and refuse a model for which they differ."""
    head, link = network.head, network.head.last_map.output
    with np.errstate(invalid="ignore", over="ignore"):
        logits = _product(activations, head.weights, network)
    if not (usable := np.isfinite(logits).all(axis=1)).any():  # The view's check names NaN.
        return 0.0
    logits, output = logits[usable] + head.bias, output[usable].astype(np.float64)
    if link == "other":
        errors = _prediction_errors(logits, output)[:, None]
    elif output.shape == logits.shape:
        errors = np.abs((expected := _LINKS[link](logits)) - output)
    else:
        errors, link = np.full((len(logits), 1), np.inf), "other"

    def is_rounding(terms: np.ndarray | float) -> bool:
        size = terms + np.abs(logits).max(axis=1, keepdims=True) + np.abs(head.bias).max()
        slack = rounding * size + 1e-6
        if link in ("softmax", "sigmoid"):  # An error in a logit scales a probability.
            slack = expected * (1 - expected) * np.expm1(np.minimum(2 * slack, 50))
        return bool((errors <= slack + rounding / 4 * (link != "other")).all())

    # The errors of a logit's terms are independent, and so add up as their squares do. That takes
    # longer than the product, and most batches pass without it.
    if not is_rounding(0) and not is_rounding(
        np.linalg.norm(activations[usable] * head.largest_weights, axis=1, keepdims=True)
    ):
        raise BadInput(
            f"{network.name}: the self-check failed: the weights and bias of the layer "
            f"{head.last_map.layer} do not reproduce the model's output, one score a class. "
            "Leave out --layer if you gave it, or take a view without weights with --at"
        )
    return float(errors.max())


def _product(activations: np.ndarray, weights: np.ndarray, network: Network) -> np.ndarray:
    """On one thread, since BLAS's others would go on spinning through the next batch."""
    if network.reentrant:  # Passes then run on several threads, and BLAS's limit is shared by all.
        return np.einsum("on,cn->oc", activations, weights).astype(np.float64)
    with one_blas_thread():
        return (activations @ weights.T).astype(np.float64)


def _prediction_errors(logits: np.ndarray, output: np.ndarray) -> np.ndarray:
    """How far the logit of the class that the model chose lies below the largest."""
    if output.shape == logits.shape and logits.shape[1] > 1:
        chosen = output == output.max(axis=1, keepdims=True)
    elif output.shape[1] == 1:  # The class's number itself.
        logits = two_columns(logits)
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
