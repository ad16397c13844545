"""The explanation service's messages."""

from conceptviews.explanation.results import ClassPair, RuleOptions
from conceptviews_shared.messages.base import Artifact, Checked, Part, Step
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.records import Seed


class CheckKnowledge(Step[Checked]):
    title = "checking the knowledge"
    version = 2

    knowledge: list[Upload]
    pairs: list[ClassPair]
    views: list[Artifact]


class FindRules(Step[Part]):
    """Its summary is a RuleStudy."""

    title = "testing rules against chance"
    version = 2

    view: Artifact
    dichotomic: Artifact
    knowledge: list[Upload]
    options: RuleOptions
    seed: Seed


class ProfileNeurons(Step[Part]):
    """Its summary is a NeuronStudy."""

    title = "switching neurons off"
    version = 2

    view: Artifact
    dichotomic: Artifact


class ExplainConfusions(Step[Part]):
    """Its summary is a ConfusionStudy."""

    title = "explaining confusions"
    version = 2

    view: Artifact
    dichotomic: Artifact
    count: int
    pairs: list[ClassPair]


class GatherExplanation(Step[Part]):
    title = "gathering explanations"
    version = 4

    rules: Part | None
    neurons: Part
    confusions: Part
