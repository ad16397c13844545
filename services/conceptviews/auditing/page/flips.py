"""What `analyze` says of the objects that its later models fix and break."""

from collections.abc import Sequence

from conceptviews.auditing.diff.results import Flipped, FlipsFromFirst
from conceptviews.auditing.page import change_wording, here
from conceptviews_shared.pages.page import Section
from conceptviews_shared.pages.presentation import Presentation, Subject

PICTURED_PAIRS = 3


def present(subjects: Sequence[Subject], flips: FlipsFromFirst) -> Presentation:
    fields = {"differences": [each.model_dump(exclude={"examples"}) for each in flips.pairs]}
    if not flips.pairs:
        return Presentation([], fields)
    body = here.render(
        "flips.html",
        subject=subjects[0],
        pairs=flips.pairs,
        pictured=_pictured(flips.pairs),
        words=change_wording,
    )
    section = Section("differences", "Where they differ", body, topic="differences")
    return Presentation([section], fields)


def _pictured(pairs: Sequence[Flipped]) -> list[Flipped]:
    return sorted(pairs, key=lambda pair: -pair.changed)[:PICTURED_PAIRS]


def rows_of_pairs(pairs: Sequence[Flipped]) -> list[int]:
    """The objects that need pictures."""
    kinds = (kind for pair in _pictured(pairs) for kind in pair.examples.values())
    return [each.row for kind in kinds for each in kind]
