"""Sharing workers between jobs: the one that has had the least of their time goes first."""

# Without a bound, a second sweep would have every worker until it had caught up with the first.
_HEAD_START_SECONDS = 600


def starting_account(least_of_others: float) -> float:
    """The seconds of workers' time that a new job counts as having had."""
    return max(0, least_of_others - _HEAD_START_SECONDS)
