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


def two_classes(weights: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn a single output z into the classes -z/2 and z/2, whose softmax is its sigmoid."""
    if len(weights) > 1:
        return weights, bias
    return np.concatenate([-weights, weights]) / 2, np.concatenate([-bias, bias]) / 2


def two_columns(logits: np.ndarray) -> np.ndarray:
    """As `two_classes`, for a matrix of logits."""
    return logits if logits.shape[1] > 1 else np.hstack([-logits, logits]) / 2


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
    if kind == "probabilities":
        _refuse_gaps(scores, source)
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
            "Give other scores as 'logits', or say that the model is multi-label"
        )
    logits = two_columns(scores)
    check_threshold(threshold, logits.shape[1], source)
    return {"stored_logits": logits.astype(np.float32, copy=False), "threshold": threshold}


def lone_score_fields(
    score: np.ndarray, predictions: np.ndarray, classes: int, source: str
) -> tuple[dict[str, Any], str]:
    """As `score_fields`, for one column beside the model's predictions, which show what it means.

    It may be the score of either of two classes, or the confidence in the predicted one. The text
    says how it was read, where that is not as the positive class's.
    """
    is_chance = are_probabilities(column := score[:, None])
    if classes == 2:
        turned = 1 - score if is_chance else -score
        for each, doubt in [(score, ""), (turned, "is read as the score of the negative class")]:
            low, high = each[predictions == 0], each[predictions == 1]
            if low.max(initial=-np.inf) < high.min(initial=np.inf) and (high.size or is_chance):
                halves = is_chance and (low <= 0.5).all() and (high >= 0.5).all()
                threshold = None if halves or not high.size else float(high.min())
                return score_fields(each[:, None], "probabilities", threshold, source), doubt
    if is_chance and score.min() >= 1 / classes - _ROUNDING:
        logits = np.repeat(_logs((1 - column) / (classes - 1)), classes, axis=1)
        logits[np.arange(len(score)), predictions] = _logs(score)
        return {"stored_logits": logits}, "is read as the confidence in the predicted class"
    if is_chance and classes == 2:
        doubt = "does not decide the predictions by one threshold, and these are taken as they are"
        return score_fields(column, "probabilities", None, source), doubt
    return {}, "does not fit the predictions, and is left out"


def multilabel_fields(
    scores: np.ndarray, kind: str, threshold: float | None, source: str
) -> dict[str, Any]:
    """As `score_fields`, where each column is the score of a label of its own."""
    flat = scores.reshape(-1, 1)
    if kind == "logits" and not (are_probabilities(flat) and _cannot_be_logits(flat)):
        check_threshold(threshold, 2, source)
        return {"stored_logits": scores.astype(np.float32, copy=False), "threshold": threshold}
    _refuse_gaps(scores, source)
    fields = score_fields(flat, "probabilities", threshold, source)
    return fields | {
        "stored_logits": np.diff(fields["stored_logits"]).reshape(scores.shape),
        "stored_predictions": fields["stored_predictions"].reshape(scores.shape),
    }


def _refuse_gaps(scores: np.ndarray, source: str) -> None:
    if not np.isfinite(scores).all():
        row = np.argwhere(~np.isfinite(scores))[0, 0]
        raise BadInput(f"{source}: the score of row {row:,} (from 0) is missing or infinite")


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
    is_graded = scores.shape[1] == 1 or bool((scores != scores.round()).any())
    return len(scores) >= _FEWEST_TO_TELL and is_graded


def _of_probabilities(scores: np.ndarray, threshold: float | None, source: str) -> dict[str, Any]:
    one_column = scores.shape[1] == 1
    both = np.hstack([1 - scores, scores]) if one_column else scores
    check_threshold(threshold, both.shape[1], source)
    fields = {"stored_logits": _logs(both), "threshold": threshold}
    if threshold is None and not one_column:
        return fields | {"stored_predictions": scores.argmax(axis=1)}
    # Decided here, since rounding to a logit could move a score that equals the threshold.
    return fields | {"stored_predictions": (scores[:, -1] >= (threshold or 0.5)).astype(np.int64)}


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, _LEAST, dtype=np.float64)).astype(np.float32)


def _of_raw_scores(scores: np.ndarray, threshold: float) -> dict[str, Any]:
    margins = (scores - threshold) / (scores.std() or 1)
    return {
        "stored_logits": two_columns(margins[:, None]).astype(np.float32),
        "stored_predictions": (scores >= threshold).astype(np.int64),
        "threshold": threshold,
        "raw_scores": True,
    }
