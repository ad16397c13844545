"""What explanation is asked for, and what it finds."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from conceptviews.explanation.neuron_results import Confusion, NeuronProfile
from conceptviews.explanation.rule_results import Interpretation, KnowledgeTable, Rule
from conceptviews_shared.files.columns import MODEL_LABELLED
from conceptviews_shared.records import Notice, Record


def _two_names(pair: Any) -> Any:
    if not isinstance(pair, str):
        return pair
    if len(names := re.split(r"\s+vs\.?\s+", pair.strip(), flags=re.IGNORECASE)) != 2:
        raise ValueError(f'write a pair of classes as "A vs B", not "{pair}"')
    return names


ClassPair = Annotated[tuple[str, str], BeforeValidator(_two_names)]


class RuleOptions(Record):
    search: Literal["bitset", "pysubgroup"] = "bitset"
    """Which beam search finds the rules. Shuffled targets always get the compiled one."""
    depth: int = Field(default=3, ge=1, le=10)
    """The most literals in a rule's premise."""
    beam_width: int = Field(default=50, ge=1, le=500)
    rules_per_target: int = Field(default=3, ge=1, le=20)
    jaccard: float = Field(default=0.5, ge=0, lt=1)
    """Above this, a neuron has an attribute in the symbolic interpretation by overlap."""


class ExplanationOptions(Record):
    rules: RuleOptions = RuleOptions()
    confusions: int = Field(default=10, ge=0, le=100)
    """How many of the most confused pairs of classes get a page."""
    pairs: list[ClassPair] = Field(default_factory=list, max_length=100)
    """Further pairs that get one."""


class RuleStudy(Record):
    rules: list[Rule]
    """Each target's significant rules, or else its best. Significant and short ones come first."""
    tables: list[KnowledgeTable]
    interpretations: list[Interpretation]
    largest_overlap: float
    """Of any neuron and attribute, to choose `options.jaccard` by."""
    options: RuleOptions
    notices: list[Notice]

    @property
    def model_labelled(self) -> str | None:
        """The name of the table that an image-text model filled in, if that is among them."""
        return next((each.name for each in self.tables if each.name == MODEL_LABELLED), None)

    @property
    def source(self) -> str:
        return "the model-labelled knowledge" if self.model_labelled else "the knowledge"


class NeuronStudy(Record):
    neurons: list[NeuronProfile]


class ConfusionStudy(Record):
    labelled: bool
    """If not, the mistakes are close calls."""
    mistakes: int
    confused_pairs: int
    confusions: list[Confusion]
    """The pairs that were asked for, then the most confused."""
    asked: int
    notices: list[Notice]


class Explanation(Record):
    knowledge: RuleStudy | None
    """None without a knowledge table."""
    neurons: list[NeuronProfile]
    confusion: ConfusionStudy
    notices: list[Notice]

    @property
    def rules(self) -> list[Rule]:
        return self.knowledge.rules if self.knowledge else []

    @property
    def ranked_neurons(self) -> list[tuple[int, NeuronProfile]]:
        """Each with its place. Those that change most predictions come first."""
        return sorted(enumerate(self.neurons), key=lambda each: -each[1].changed)
