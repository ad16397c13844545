"""The auditing service's steps."""

from conceptviews_shared.messages.base import Artifact, Part, Step
from conceptviews_shared.records import Seed


class AuditView(Step[Part]):
    """Gives an AuditSummary, `slices.csv` and `suspect_labels.csv`.

    It hands on the `conditions`, and a JSON object with the `members` of each slice.
    """

    title = "searching for failing groups"
    version = 4

    view: Artifact
    texts: Artifact | None
    seed: Seed


class ListAttributes(Step[Part]):
    """Gives an ObjectContext."""

    title = "listing what objects have in common"

    view: Artifact
    features: Artifact
    conditions: Artifact
    seed: Seed
