"""A model's scores as logits, whether they come as logits, as probabilities or on any scale."""

from typing import Any

import numpy as np

from conceptviews_shared.errors import BadInput

# A probability of 0 gets a finite logit, which still lies below that of any other float32.
_LEAST = 1e-45
# Probabilities in a table are often rounded to two places.
_ROUNDING = 0.0051
# Among fewer, log-odds may lie between 0 and 1 by chance.
_FEWEST_TO_TELL = 10


def are_probabilities(scores: np.ndarray) -> bool:
    """Whether all lie between 0 and 1 and, with several columns, each row sums to 1."""
    if not (scores.min() >= 0 and scores.max() <= 1 + 1e-6):
        return False
    slack = min(0.1, _ROUNDING * scores.shape[1])
    return scores.shape[1] == 1 or bool(np.abs(scores.sum(axis=1) - 1).max() <= slack)


def score_fields(
    scores: np.ndarray, kind: str, threshold: float | None, source: str
) -> dict[str, Any]:
    """Return the fields of a view that hold `scores`, a matrix of "logits" or "probabilities"."""
    if kind == "probabilities" and not np.isfinite(scores).all():
        row = np.argwhere(~np.isfinite(scores))[0, 0]
        raise BadInput(f"{source}: the score of row {row:,} (from 0) is missing or infinite")
    if scores.shape[1] > 2:
        check_threshold(threshold, scores.shape[1], source)
    if are_probabilities(scores) and (kind != "logits" or _cannot_be_logits(scores)):
        return _of_probabilities(scores, threshold, source)
    if threshold is not None and scores.shape[1] == 1:
        if kind == "probabilities" or not 0 < threshold < 1:
            return _of_raw_scores(scores[:, 0], threshold)
    elif kind == "probabilities" and scores.shape[1] == 1:
        raise BadInput(
            f"{source}: the scores run from {scores.min():g} to {scores.max():g}, so they are no "
            "probabilities. Give the threshold from which a score predicts the positive class"
        )
    elif kind == "probabilities":
        raise BadInput(
            f"{source}: 'probabilities' must lie between 0 and 1, and sum to 1 in each row. "
            "Give other scores as 'logits'"
        )
    logits = scores if scores.shape[1] > 1 else scores * np.array([-0.5, 0.5])
    check_threshold(threshold, logits.shape[1], source)
    return {"stored_logits": logits.astype(np.float32, copy=False), "threshold": threshold}


def check_threshold(threshold: float | None, classes: int, source: str) -> None:
    """Refuse a threshold that cannot be the probability of the second of two classes."""
    if threshold is not None and classes != 2:
        raise BadInput(f"{source}: a threshold needs two classes, and there are {classes:,}")
    if threshold is not None and not 0 < threshold < 1:
        raise BadInput(
            f"{source}: the threshold is a probability between 0 and 1, and cannot be {threshold:g}"
        )


def _cannot_be_logits(scores: np.ndarray) -> bool:
    # One-hot rows stay logits: as probabilities, they would make every error infinitely sure.
    return len(scores) >= _FEWEST_TO_TELL and (scores.shape[1] == 1 or (scores % 1).any())


def _of_probabilities(scores: np.ndarray, threshold: float | None, source: str) -> dict[str, Any]:
    one_column = scores.shape[1] == 1
    both = np.hstack([1 - scores, scores]) if one_column else scores
    check_threshold(threshold, both.shape[1], source)
    logits = np.log(np.maximum(both, _LEAST, dtype=np.float64)).astype(np.float32)
    fields = {"stored_logits": logits, "threshold": threshold}
    if threshold is None and not one_column:
        return fields | {"stored_predictions": scores.argmax(axis=1)}
    # Decided here, since rounding to a logit could move a score that equals the threshold.
    return fields | {"stored_predictions": (scores[:, -1] >= (threshold or 0.5)).astype(np.int64)}


def _of_raw_scores(scores: np.ndarray, threshold: float) -> dict[str, Any]:
    margins = (scores - threshold) / (scores.std() or 1)
    return {
        "stored_logits": (margins[:, None] * [-0.5, 0.5]).astype(np.float32),
        "stored_predictions": (scores >= threshold).astype(np.int64),
        "threshold": threshold,
        "raw_scores": True,
    }
