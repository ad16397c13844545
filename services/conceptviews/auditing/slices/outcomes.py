"""What a search for slices is about: objects, their classes, and what befell some of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from conceptviews_shared.views.view import UNLABELLED, View

Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]
Floats = NDArray[np.floating]
# A prediction is unsure if it is among this share with the lowest confidence, and below SURE.
UNSURE_SHARE, SURE = 0.1, 0.9


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A hit is an error, or whatever else is being explained, such as a doubt or a change."""

    view: View
    own: Indices
    """Each object's class, or UNLABELLED if it takes no part."""
    hit: Flags
    taken_for: Indices
    """For a hit, the class that it went to."""
    columns: Mapping[str, np.ndarray]
    """The metadata."""
    texts: Sequence[str] | None = None

    @classmethod
    def errors(cls, view: View, texts: Sequence[str] | None = None) -> Self:
        assert view.labels is not None
        wrong = (view.labels != UNLABELLED) & (view.labels != view.predictions)
        return cls(view, view.labels, wrong, view.predictions, view.columns or {}, texts)

    @classmethod
    def doubts(cls, view: View, texts: Sequence[str] | None = None) -> Self:
        """Without labels: the predictions that the runner-up comes closest to."""
        confidence, runner_up = np.empty(len(view)), np.empty(len(view), np.int64)
        for block in view.blocks():
            chances = softmax(view.logits_of(block), axis=1)
            confidence[block] = chances.max(axis=1)
            chances[np.arange(len(chances)), view.predictions[block]] = -1
            runner_up[block] = chances.argmax(axis=1)
        unsure = confidence < min(SURE, np.quantile(confidence, UNSURE_SHARE))
        return cls(view, view.predictions, unsure, runner_up, view.columns or {}, texts)

    @property
    def classes(self) -> Sequence[str]:
        return self.view.classes

    @property
    def scarce(self) -> Flags:
        """The objects that a sample keeps before the others."""
        return self.hit

    def __len__(self) -> int:
        return len(self.own)

    def take(self, rows: Indices) -> Self:
        if np.array_equal(rows, np.arange(len(self))):
            return self
        return replace(
            self,
            view=self.view.take(rows),
            own=self.own[rows],
            hit=self.hit[rows],
            taken_for=self.taken_for[rows],
            columns={name: column[rows] for name, column in self.columns.items()},
            texts=self.texts and [self.texts[row] for row in rows],
        )

    def makes_up_for(self, members: Flags, target: int | None) -> bool:
        """Whether the target class's own members gain by what befalls the others."""
        return False

    def into(self, target: int | None) -> Flags:
        """The hits that went to one class, or else all of them."""
        return self.hit if target is None else self.hit & (self.taken_for == target)


def class_rates(own: Indices, hit: Flags) -> Floats:
    """For each object, the share of hits in its class. UNLABELLED counts as one more class."""
    return (np.bincount(own + 1, hit) / np.bincount(own + 1).clip(1))[own + 1]


def members_of(own: Indices) -> list[Indices]:
    """The rows of each class that has any."""
    order = np.argsort(own, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(own[order])) + 1)
