"""The scaling service's messages."""

from conceptviews.scaling.results import ScalingOptions
from conceptviews_shared.messages.base import Artifact, Part, Step
from conceptviews_shared.records import Seed
from conceptviews_shared.views.assessment import Assessment


class ScaleView(Step[Part]):
    """Gives a ScalingSummary, and hands on the `symbolic` and the `dichotomic` view."""

    title = "scaling"
    version = 2

    view: Artifact
    options: ScalingOptions
    seed: Seed


class ScaleFeatures(Step[Part]):
    """Gives a SymbolicAssessment, and hands on the `symbolic` view of learned features."""

    title = "scaling the features"

    view: Artifact
    features: Artifact
    seed: Seed


class AssessView(Step[Assessment]):
    title = "measuring fidelity"
    version = 2

    view: Artifact
    symbolic: Artifact
    dichotomic: Artifact
    seed: Seed
