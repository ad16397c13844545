"""The explanation service's messages."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from conceptviews_shared.messages.base import Artifact, Message, Notice, Part, Seed, Step
from conceptviews_shared.messages.neurons import Confusion, NeuronProfile
from conceptviews_shared.messages.rules import Interpretation, KnowledgeTable, Rule
from conceptviews_shared.messages.sources import Upload


def _two_names(pair: Any) -> Any:
    if not isinstance(pair, str):
        return pair
    if len(names := re.split(r"\s+vs\.?\s+", pair.strip(), flags=re.IGNORECASE)) != 2:
        raise ValueError(f'write a pair of classes as "A vs B", not "{pair}"')
    return names


ClassPair = Annotated[tuple[str, str], BeforeValidator(_two_names)]


class RuleOptions(Message):
    search: Literal["bitset", "pysubgroup"] = "bitset"
    """Which beam search finds the rules. Shuffled targets always get the compiled one."""
    depth: int = Field(default=3, ge=1, le=10)
    """The most literals in a rule's premise."""
    beam_width: int = Field(default=50, ge=1, le=500)
    rules_per_target: int = Field(default=3, ge=1, le=20)
    jaccard: float = Field(default=0.5, ge=0, lt=1)
    """Above this, a neuron has an attribute in the symbolic interpretation by overlap."""


class ExplanationOptions(Message):
    rules: RuleOptions = RuleOptions()
    confusions: int = Field(default=10, ge=0, le=100)
    """How many of the most confused pairs of classes get a page."""
    pairs: list[ClassPair] = Field(default_factory=list, max_length=100)
    """Further pairs that get one."""


class RuleStudy(Message):
    rules: list[Rule]
    """Each target's significant rules, or else its best. Significant and short ones come first."""
    tables: list[KnowledgeTable]
    interpretations: list[Interpretation]
    largest_overlap: float
    """Of any neuron and attribute, to choose `options.jaccard` by."""
    options: RuleOptions
    notices: list[Notice]


class NeuronStudy(Message):
    neurons: list[NeuronProfile]


class ConfusionStudy(Message):
    labelled: bool
    """If not, the mistakes are close calls."""
    mistakes: int
    confused_pairs: int
    confusions: list[Confusion]
    """The pairs that were asked for, then the most confused."""
    asked: int
    notices: list[Notice]


class Explanation(Message):
    knowledge: RuleStudy | None
    """None without a knowledge table."""
    neurons: list[NeuronProfile]
    confusion: ConfusionStudy
    notices: list[Notice]

    @property
    def rules(self) -> list[Rule]:
        return self.knowledge.rules if self.knowledge else []


class Explained(Message):
    part: Part
    """Its summary is an Explanation."""
    pictured: Artifact
    """An ObjectList."""


class Checked(Message):
    pass


class CheckKnowledge(Step[Checked]):
    service = "explanation"
    title = "checking the knowledge"

    knowledge: list[Upload]
    pairs: list[ClassPair]
    views: list[Artifact]


class FindRules(Step[Part]):
    """Its summary is a RuleStudy."""

    service = "explanation"
    title = "testing rules against chance"

    view: Artifact
    dichotomic: Artifact
    knowledge: list[Upload]
    options: RuleOptions
    seed: Seed


class ProfileNeurons(Step[Part]):
    """Its summary is a NeuronStudy."""

    service = "explanation"
    title = "switching neurons off"

    view: Artifact
    dichotomic: Artifact


class ExplainConfusions(Step[Part]):
    """Its summary is a ConfusionStudy."""

    service = "explanation"
    title = "explaining confusions"

    view: Artifact
    dichotomic: Artifact
    count: int
    pairs: list[ClassPair]


class GatherExplanation(Step[Explained]):
    service = "explanation"
    title = "gathering explanations"

    rules: Part | None
    neurons: Part
    confusions: Part
