"""What is known of a view's learned features."""

from conceptviews_shared.records import Record


class FeatureProfile(Record):
    name: str
    share: float
    """Of the objects in which it is active."""
    strongest: list[int]


class LeadingFeatures(Record):
    """The features that are most typical of the objects that the model gives a class."""

    name: str
    objects: int
    features: dict[str, tuple[float, float]]
    """The share in which each is active: among those objects, and among all others."""


class FeatureFigures(Record):
    """How well learned features stand in for the model, on objects that they were not fitted to."""

    features: int
    active: float
    """The mean number for an object."""
    held_out_objects: int
    explained_variance: float
    fidelity: float | None = None
    """How often their values give the model's prediction. None without a head, as the next two."""
    one_bit_fidelity: float | None = None
    """The same from only which features are active."""
    probability_distance: float | None = None
    """The mean total variation between the model's probabilities and theirs."""
    stability: float
    """The mean cosine to the matched feature of a dictionary from another seed."""


class FeatureSummary(Record):
    figures: FeatureFigures
    profiles: list[FeatureProfile]
    leading: list[LeadingFeatures]
    """Of the largest classes."""
