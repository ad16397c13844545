"""What each neuron does, and what the neurons do when two classes are confused.

Classes, neurons and objects are given by their index in the view.
"""

from typing import Literal

from conceptviews_shared.messages.base import Message
from conceptviews_shared.messages.diagram import Diagram

Verdict = Literal["same_symbols", "lacks_parting_neurons", "outweighed", "not_confused"]


class Switch(Message):
    """Objects whose prediction goes from one class to another."""

    before: int
    after: int
    objects: int


class NeuronProfile(Message):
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


class GapShare(Message):
    """One neuron's part of logit(rival) - logit(own class), as a mean over objects."""

    neuron: int
    parting: bool
    share: float
    usual: float | None
    """The same for the objects of the class that are predicted right."""


class Mistake(Message):
    """Objects of the class `own` that are predicted as `rival`.

    Without labels, these are the objects predicted as `own` for which `rival` comes close.
    """

    own: int
    rival: int
    count: int
    members: int
    objects: list[int]
    """The worst cases first. With a `count` of 0, the closest calls, and the gap is theirs."""
    gap: float
    """logit(rival) - logit(own): the sum of the three shares that follow."""
    parting_share: float
    shared_share: float
    bias_share: float
    usual_parting_share: float | None
    shares: list[GapShare]
    """The neurons that add most to the gap, or differ most from the usual."""
    lacking: list[int]
    """The parting neurons that fall furthest short of the usual."""
    verdict: Verdict


class Confusion(Message):
    classes: tuple[int, int]
    only_first: list[int]
    """The neurons that the first class has in the dichotomic class view and the second has not."""
    only_second: list[int]
    both: list[int]
    mistakes: list[Mistake]
    """The directions in which they are confused, the more frequent first; or else both."""
    lattice: Diagram
    """Of the two classes, the confused objects and the nearest other classes."""
