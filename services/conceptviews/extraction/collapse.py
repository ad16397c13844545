"""Telling that a model has been fed what it cannot read.

Such a model gives nearly one answer to everything, and its view then scores a high fidelity that
means nothing.
"""

from dataclasses import dataclass

import numpy as np

from conceptviews.extraction.class_order import class_order_notices
from conceptviews_shared.records import Notice
from conceptviews_shared.views.soundness import MIN_OBJECTS
from conceptviews_shared.views.view import UNLABELLED, View

COLLAPSED = "collapsed"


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

    @property
    def chance(self) -> float:
        """The accuracy of the same predictions in a random order (Cohen's p_e)."""
        predicted, true = (np.bincount(c, minlength=self.classes) for c in self._labelled())
        return float(predicted @ true / max(1, true.sum()) ** 2)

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
        chance = self.chance if held > 1 else 1 / self.classes
        if accuracy <= min(chance + 0.1 * (1 - chance), 3 * chance + 2 / len(labels)):
            return f"accuracy is {accuracy:.1%}, and chance would give {chance:.1%}"
        return None


def _bunching(predictions: np.ndarray) -> str:
    counts = np.sort(np.bincount(predictions))[::-1].cumsum()
    classes = int(np.searchsorted(counts, 0.9 * len(predictions))) + 1
    share = counts[classes - 1] / len(predictions)
    return f"{share:.0%} of the predictions fall on {classes:,} class{'es' * (classes > 1)}"


def collapse_notices(view: View) -> list[Notice]:
    """Or else the notice that the classes are in another order, which looks much the same."""
    if reordered := class_order_notices(view):
        return reordered
    if not (symptom := Outcome(view.predictions, view.labels, len(view.classes)).symptom()):
        return []
    message = (
        f"The model seems not to read its input: {symptom}. The usual cause is preprocessing "
        "other than in training. Until that is ruled out, trust none of this model's figures."
    )
    return [Notice(code=COLLAPSED, message=message)]
