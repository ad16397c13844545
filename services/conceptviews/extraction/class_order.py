"""Telling that a model is right, but numbers its classes otherwise than the labels do."""

import numpy as np

from conceptviews_shared.records import Notice, some_of
from conceptviews_shared.views.soundness import MIN_OBJECTS
from conceptviews_shared.views.view import UNLABELLED, View

# An order must be right this much of the way from chance to always, on the classes that it moves.
_MIN_KAPPA = 0.4


def class_order_notices(view: View) -> list[Notice]:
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
    accuracy, how, order = next(
        fit for fit in fits if fit[0] > max(each[0] for each in fits) - 0.03
    )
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
    shares = [
        np.bincount(c, minlength=len(order)) / len(labels) for c in (order[labels], predictions)
    ]
    chance = shares[0] @ shares[1]
    clear = wins > 3 * losses and wins - losses > 3 * np.sqrt(wins + losses)
    return bool(clear and wins / len(labels) - chance > _MIN_KAPPA * (1 - chance))
