"""Which objects a report should show pictures of."""

from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest

from conceptviews.explanation.results import Explanation
from conceptviews_shared.heat import ShownFeature
from conceptviews_shared.views.view import neuron_names

_FIRST_OF_A_MISTAKE = 6


def mistaken_objects(explanation: Explanation) -> list[int]:
    """The worst mistakes get a full row of pictures before any gets more."""
    confusions = explanation.confusion.confusions
    mistakes = sorted(
        (mistake for each in confusions for mistake in each.mistakes), key=lambda each: -each.count
    )
    first = chain(*(each.objects[:_FIRST_OF_A_MISTAKE] for each in mistakes))
    return list(dict.fromkeys([*first, *_in_turns(each.objects for each in mistakes)]))


def strongest_objects(explanation: Explanation) -> list[int]:
    """In turns, so that a budget that runs out leaves every neuron some pictures."""
    return _in_turns(profile.strongest for _, profile in explanation.ranked_neurons)


def shown_neurons(explanation: Explanation) -> list[ShownFeature]:
    """Those that change most predictions first."""
    neurons = explanation.ranked_neurons
    names = neuron_names(len(neurons))
    return [ShownFeature(name=names[at], direction=at, rows=each.strongest) for at, each in neurons]


def _in_turns(lists: Iterable[Sequence[int]]) -> list[int]:
    return [each for each in dict.fromkeys(chain(*zip_longest(*lists))) if each is not None]
