"""The checks of a view: unusable values, classes in another order, and a collapsed model.

A model that is fed what it cannot read gives nearly one answer to everything, and its view then
scores a high fidelity that means nothing.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Notice, notice_of, some_of
from conceptviews_shared.views.base import UNLABELLED, BaseView
from conceptviews_shared.views.mapped import row_blocks

# Distances square the values, and sum them in float32.
MAX_MAGNITUDE = 1e15
# Fewer say nothing of a neuron, or of a model as a whole.
MIN_OBJECTS = 20
COLLAPSED = "collapsed"
# An order must be right this much of the way from chance to always, on the classes that it moves.
_MIN_KAPPA = 0.4


def warn_about(*views: BaseView) -> None:
    """Give the caller of a plain function the warnings that `analyze` gives for these views."""
    for view in views:
        for notice in [*collapse_notices(view), *check_values(view, view.name)]:
            warnings.warn(f"{view.name}: {notice.message}", stacklevel=3)


def check_values(view: BaseView, file: str) -> list[Notice]:
    """Refuse NaN and infinity, and name the rows that say nothing."""
    zero_classes = []
    if view.weights is not None:
        _refuse_unusable(view.weights, f"{file}: the weights of class", view.classes, view.features)
        _refuse_unusable(view.head.bias[:, None], f"{file}: the bias of class", view.classes, ())
        zero_classes = [view.classes[row] for row in np.flatnonzero(~view.weights.any(axis=1))]
    zero_objects: list[int] = []
    for rows in row_blocks(*view.activations.shape):
        block = view.activations[rows]
        names = view.objects[rows] if view.objects else range(rows.start, rows.stop)
        _refuse_unusable(block, f"{file}: the activations of object", names, view.features)
        if view.stored_logits is not None:
            logits = view.stored_logits[rows]
            _refuse_unusable(logits, f"{file}: the logits of object", names, view.classes)
        if view.neurons:
            zero_objects += (rows.start + np.flatnonzero(~block.any(axis=1))).tolist()
    zero = map(view.object_name, zero_objects)
    return [
        *notice_of("zero_rows", "Objects whose activations are all zero", zero),
        *notice_of("zero_rows", "Classes whose weights are all zero", zero_classes),
    ]


def _refuse_unusable(
    rows: np.ndarray, what: str, names: Sequence[object], columns: Sequence[str]
) -> None:
    if not -MAX_MAGNITUDE <= rows.min(initial=0) <= rows.max(initial=0) <= MAX_MAGNITUDE:
        row, column = np.argwhere(~(np.abs(rows) <= MAX_MAGNITUDE))[0]
        value = rows[row, column]
        shown = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:.0e}"
        where = f" at {columns[column]}" if rows.shape[1] > 1 else ""
        raise BadInput(
            f"{what} {names[row]} hold {shown}{where}; a view needs finite values "
            f"of at most {MAX_MAGNITUDE:.0e}"
        )


def _class_order_notices(view: BaseView) -> list[Notice]:
    """A notice if the labels fit the predictions far better in another order."""
    if view.labels is None or (labelled := view.labels != UNLABELLED).sum() < MIN_OBJECTS:
        return []
    labels, predictions = view.labels[labelled], view.predictions[labelled]
    count, own = len(view.classes), np.arange(len(view.classes))
    shift = int(np.bincount((predictions - labels) % count, minlength=2)[1:].argmax()) + 1
    signed = shift if 2 * shift <= count else shift - count
    # An order that is read off some objects is tried on the others.
    fitting = np.random.default_rng(0).random(len(labels)) < 0.5
    everything = np.ones(len(labels), bool)
    orders = [
        ("the reverse of the model's", own[::-1], everything),
        (f"shifted by {abs(signed)} against the model's", (own + shift) % count, everything),
        ("not the model's", _usual_answers(labels[fitting], predictions[fitting], count), ~fitting),
    ]
    fits = [
        (float(np.mean(order[labels] == predictions)), how, order)
        for how, order, tried in orders
        if _fits(order, labels[tried], predictions[tried])
    ]
    if not fits:
        return []
    # The simplest of the orders that do about as well as any.
    best = max(accuracy for accuracy, _, _ in fits)
    accuracy, how, order = next(fit for fit in fits if fit[0] > best - 0.03)
    moved = [at for at in np.unique(labels) if order[at] != at]
    pairs = (f"“{view.classes[at]}” is output {order[at]}, not {at}" for at in moved)
    message = (
        f"The order of the classes seems to be {how}: accuracy is {view.accuracy:.1%} as they are "
        f"numbered, and {accuracy:.1%} if {some_of(pairs, 3)}. Name the model's outputs in its own "
        "order, with --classes or as 'classes' in a view file, or renumber the labels. Until then, "
        "trust no figure that rests on the labels."
    )
    return [Notice(code="class_order", message=message)]


def _usual_answers(labels: np.ndarray, predictions: np.ndarray, count: int) -> np.ndarray:
    """Each class's most frequent prediction, where it is also that prediction's main class."""
    pairs, sizes = np.unique(labels * count + predictions, return_counts=True)
    label, answer = np.divmod(pairs[np.argsort(sizes, kind="stable")], count)
    order, owner = np.arange(count), np.arange(count)
    order[label], owner[answer] = answer, label  # The last, and so the largest, stays.
    return np.where(owner[order] == np.arange(count), order, np.arange(count))


def _fits(order: np.ndarray, labels: np.ndarray, predictions: np.ndarray) -> bool:
    moved = order[labels] != labels
    labels, predictions = labels[moved], predictions[moved]
    # A model that mistakes one class for another, or all for one, is no matter of order.
    if len(labels) < MIN_OBJECTS / 2 or len(np.unique(labels)) < 2:
        return False
    wins, losses = np.sum(order[labels] == predictions), np.sum(labels == predictions)
    chance = _chance(order[labels], predictions, len(order))
    clear = wins > 3 * losses and wins - losses > 3 * np.sqrt(wins + losses)
    return bool(clear and wins / len(labels) - chance > _MIN_KAPPA * (1 - chance))


def _chance(some: np.ndarray, others: np.ndarray, classes: int) -> float:
    """How often two lists of classes would agree in a random order (Cohen's p_e)."""
    counts = [np.bincount(each, minlength=classes) for each in (some, others)]
    return float(counts[0] @ counts[1] / len(some) ** 2)


def effective_classes(classes: np.ndarray) -> float:
    """exp(entropy): k for objects spread evenly over k classes."""
    shares = np.unique(classes, return_counts=True)[1] / len(classes)
    return float(np.exp(-(shares * np.log(shares)).sum()))


@dataclass(frozen=True)
class Outcome:
    """A model's predictions, against the labels where objects have them."""

    predictions: np.ndarray
    labels: np.ndarray | None
    classes: int

    def _labelled(self) -> tuple[np.ndarray, np.ndarray]:
        labels = np.full(len(self.predictions), UNLABELLED) if self.labels is None else self.labels
        return self.predictions[labels != UNLABELLED], labels[labels != UNLABELLED]

    @property
    def accuracy(self) -> float | None:
        predictions, labels = self._labelled()
        return float(np.mean(predictions == labels)) if len(labels) else None

    def symptom(self) -> str | None:
        """Why this looks collapsed, if it does."""
        if len(self.predictions) < MIN_OBJECTS:
            return None
        predictions, labels = self._labelled()
        if len(labels) < MIN_OBJECTS:
            # Unlabelled data may well hold only a few of the model's classes.
            fewest = min(self.classes, len(self.predictions)) ** (1 / 3) - 0.2
            if effective_classes(self.predictions) < fewest:
                return (
                    f"{_bunching(self.predictions)} of {self.classes:,}, "
                    "which is wrong unless the unlabelled data is as one-sided"
                )
            return None
        accuracy, held = float(np.mean(predictions == labels)), len(np.unique(labels))
        if effective_classes(predictions) < effective_classes(labels) / 3:
            return f"{_bunching(predictions)}, though the data holds {held:,}"
        # With one class in the data, a perfect model would be no better than its own shuffle.
        chance = _chance(predictions, labels, self.classes) if held > 1 else 1 / self.classes
        if accuracy <= min(chance + 0.1 * (1 - chance), 3 * chance + 2 / len(labels)):
            return f"accuracy is {accuracy:.1%}, and chance would give {chance:.1%}"
        return None


def _bunching(predictions: np.ndarray) -> str:
    counts = np.sort(np.bincount(predictions))[::-1].cumsum()
    classes = int(np.searchsorted(counts, 0.9 * len(predictions))) + 1
    share = counts[classes - 1] / len(predictions)
    return f"{share:.0%} of the predictions fall on {classes:,} class{'es' * (classes > 1)}"


def collapse_notices(view: BaseView) -> list[Notice]:
    """Say if the model seems collapsed, or else its classes in another order, which looks alike."""
    if view.multilabel:
        return []
    if reordered := _class_order_notices(view):
        return reordered
    if not (symptom := Outcome(view.predictions, view.labels, len(view.classes)).symptom()):
        return []
    message = (
        f"The model seems not to read its input: {symptom}. The usual cause is preprocessing "
        "other than in training. Until that is ruled out, trust none of this model's figures."
    )
    if not view.neurons:
        advice = "Check that they belong to these rows"
        if not np.ptp(view.predictions):
            advice = f"Every row gets “{view.classes[view.predictions[0]]}”"
        message = f"The predictions say little: {symptom}. {advice}."
    return [Notice(code=COLLAPSED, message=message)]
