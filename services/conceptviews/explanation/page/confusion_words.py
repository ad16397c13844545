"""What is true of one direction of a confused pair, in the reader's words."""

from dataclasses import dataclass

from conceptviews.explanation.neuron_results import GapShare, Mistake, Verdict
from conceptviews_shared.pages.html import listing, mention, number, p_value, percent
from conceptviews_shared.pages.presentation import Subject

SIGNIFICANT = 0.05
IN_SHORT: dict[Verdict, str] = {
    "same_code": "one code for both",
    "narrow": "close calls",
    "like_rival": "the hidden layers err",
    "like_own": "the output layer errs",
    "confident": "confident errors",
    "not_confused": "not confused",
}


@dataclass(frozen=True)
class Words:
    subject: Subject
    mistake: Mistake
    labelled: bool

    @property
    def own(self) -> str:
        return mention(self.subject.view.classes[self.mistake.own])

    @property
    def rival(self) -> str:
        return mention(self.subject.view.classes[self.mistake.rival])

    @property
    def what(self) -> str:
        count, members, noun = self.mistake.count, self.mistake.members, self.subject.noun
        some = f"{f'{count:,}' if count else 'none'} of the {members:,} {noun}s"
        if members == 1:
            some = f"the only {noun}" if count else f"no {noun}"
        if self.labelled:
            return f"The model takes {some} of {self.own} for {self.rival}."
        return f"{self.rival} comes close in {some} that the model calls {self.own}."

    @property
    def why(self) -> str:
        mistake, noun = self.mistake, self.subject.noun
        if not self.labelled or not mistake.count:
            return ""
        if mistake.verdict == "same_code":
            return (
                f"In {self._some(mistake.narrow)} it is a close call, and no neuron has a high "
                "weight for one of the two classes and a low one for the other."
            )
        if mistake.verdict == "narrow":
            return (
                f"In {self._some(mistake.narrow)} it is a close call: "
                f"{self.own} gets at least half the probability of {self.rival}."
            )
        if mistake.like_rival is None:
            unknown = self.rival if mistake.shares[0].usual_value is not None else self.own
            return (
                f"In {self._some(mistake.count - mistake.narrow)} it is no close call. "
                f"The data hold no {noun} of {unknown} that the model gets right, to compare with."
            )
        if mistake.verdict == "like_rival":
            return (
                f"In {self._some(mistake.like_rival)}, the last hidden layer is already nearer to "
                f"a typical {noun} of {self.rival} than to one of {self.own}."
            )
        return (
            f"In {self._some(mistake.count - mistake.like_rival)}, the last hidden layer is still "
            f"nearer to a typical {noun} of {self.own}, so it is the output layer that errs."
        )

    @property
    def neurons(self) -> str:
        """Which way each neuron has moved, against the class's rightly predicted objects."""
        if not (moved := self.mistake.moved):
            return ""
        usual = "gets right" if self.labelled else "is sure of"
        return (
            f"Against the {self.subject.noun}s of {self.own} that the model {usual}, "
            f"{listing([*map(self._move, moved)])}. "
            f"That makes {percent(self.mistake.moved_part)} of the push towards {self.rival}."
        )

    @property
    def sureness(self) -> str:
        mistake = self.mistake
        expected = "fewer than 0.1" if mistake.expected < 0.1 else f"{mistake.expected:,.1f}"
        evenly = f"errors spread evenly over the classes would put {expected} here"
        if mistake.p_value < SIGNIFICANT:
            return f"Beyond chance ({p_value(mistake.p_value)}): {evenly}."
        return f"This many can come about by chance: {evenly}."

    @property
    def advice(self) -> str:
        nouns = f"{self.subject.noun}s"
        if self.mistake.verdict == "same_code":
            return "The two classes rest on the same neurons. Try a wider last hidden layer."
        if self.mistake.verdict == "narrow":
            return (
                f"Most are close calls. Train on more {nouns} of both classes, "
                f"or give {self.own} more weight in the loss."
            )
        if self.mistake.verdict == "like_own":
            return (
                "The hidden layer still tells most of them apart, so try retraining the output "
                f"layer alone, with {nouns} like these."
            )
        return (
            f"Check the labels of these {nouns}. If they are right, "
            f"add {nouns} of {self.own} like them to the training data."
        )

    def _some(self, some: int) -> str:
        count = self.mistake.count
        if some < count:
            return f"{some:,} of the {count:,}"
        return {1: "this one", 2: "both"}.get(count, f"all {count:,}")

    def _move(self, moved: GapShare) -> str:
        way = "higher" if moved.value > (moved.usual_value or 0) else "lower"
        name = self.subject.view.features[moved.neuron]
        return f"{name} is {way} ({number(moved.value)} against {number(moved.usual_value)})"
