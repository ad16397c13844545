"""Which objects a report should show pictures of."""

from itertools import chain, zip_longest

from conceptviews_shared.messages.explanation import Explanation

_FIRST_OF_A_MISTAKE = 6


def pictured_objects(explanation: Explanation) -> list[int]:
    """The most wanted first, so that a budget that runs out leaves every page some pictures."""
    mistakes = [
        mistake.objects
        for confusion in explanation.confusion.confusions
        for mistake in confusion.mistakes
    ]
    neurons = sorted(explanation.neurons, key=lambda profile: -profile.changed)
    by_rank = zip_longest(*mistakes, *(profile.strongest for profile in neurons))
    wanted = chain(*(objects[:_FIRST_OF_A_MISTAKE] for objects in mistakes), *by_rank)
    return [each for each in dict.fromkeys(wanted) if each is not None]
