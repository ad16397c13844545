"""What each neuron does, and what the neurons do when two classes are confused.

Classes, neurons and objects are given by their index in the view.
"""

from typing import Literal

from conceptviews_shared.fca.drawing import Diagram
from conceptviews_shared.records import Record

Verdict = Literal["same_code", "narrow", "like_rival", "like_own", "confident", "not_confused"]


class Switch(Record):
    """Objects whose prediction goes from one class to another."""

    before: int
    after: int
    objects: int


class NeuronProfile(Record):
    low: float
    high: float
    mean: float
    histogram: list[int]
    """Objects in equal bins from `low` to `high`."""
    on: float
    """The share of objects above the dichotomic threshold."""
    weights: dict[int, float]
    """The classes with its largest positive and negative weights, in descending order."""
    strongest: list[int]
    """The objects with its largest values."""
    changed: int
    """How many predictions change when it is set to 0."""
    accuracy_change: float | None
    switches: list[Switch]
    """The most frequent of those changes."""


class GapShare(Record):
    """One neuron's part of logit(rival) - logit(own class), as a mean over objects."""

    neuron: int
    value: float
    share: float
    usual_value: float | None
    """The same two for the objects of the class that are predicted right."""
    usual_share: float | None


class Mistake(Record):
    """Objects of the class `own` that are predicted as `rival`.

    Without labels, these are the objects predicted as `own` for which `rival` comes close.
    """

    own: int
    rival: int
    count: int
    members: int
    objects: list[int]
    """The worst cases first. With a `count` of 0, the closest calls, and the gap is theirs."""
    expected: float
    """The count if the model's errors fell on objects and wrong classes at random."""
    p_value: float
    """Of so high a count by that chance, times the number of directions that there are."""
    narrow: int
    """How many are close calls."""
    like_rival: int | None
    """How many lie nearer to the mean of the rival's rightly predicted objects than to that of
    their own class's. None unless both classes have such objects."""
    gap: float
    """logit(rival) - logit(own): the sum of every neuron's share and that of the biases."""
    bias_share: float
    shares: list[GapShare]
    """The neurons that add most to the gap, or differ most from the usual."""
    moved: list[GapShare]
    """The neurons whose share has risen most above the usual."""
    moved_part: float
    """Their part of all such rises."""
    verdict: Verdict


class Confusion(Record):
    classes: tuple[int, int]
    only_first: list[int]
    """The neurons that the first class has in the dichotomic class view and the second has not."""
    only_second: list[int]
    both: list[int]
    mistakes: list[Mistake]
    """The directions in which they are confused, the more frequent first; or else both."""
    lattice: Diagram
    """Of the two classes, the confused objects and the nearest other classes."""

    @property
    def worst(self) -> tuple[int, float]:
        """The count and the rate of its worse direction, by which pairs are listed."""
        return max(
            ((each.count, each.count / each.members) for each in self.mistakes), default=(0, 0)
        )
