"""A page for each pair of classes that the model confuses, or that was asked about."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from conceptviews.explanation.page import here
from conceptviews.explanation.results import Confusion, ConfusionStudy, GapShare, Mistake, Verdict
from conceptviews_shared.pages.charts import line_diagram
from conceptviews_shared.pages.html import counted, listing, mention, number, p_value, percent
from conceptviews_shared.pages.presentation import Finding, Presentation, Section, Subject

SIGNIFICANT = 0.05
REPORT_CONFUSIONS = 100
IN_SHORT: dict[Verdict, str] = {
    "narrow": "close calls",
    "like_rival": "the features mislead",
    "like_own": "the output layer errs",
    "confident": "confident errors",
    "not_confused": "not confused",
}
STYLE = here.assets("explanation.css")


@dataclass(frozen=True)
class Wording:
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
        if mistake.verdict == "narrow":
            how = f"{self.own} gets at least half the probability of {self.rival}"
            if self.subject.view.cutoff:
                how = "the odds are within a factor of two of the threshold's"
            return f"In {self._some(mistake.narrow)} it is a close call: {how}."
        if mistake.like_rival is None:
            unknown = self.rival if mistake.shares[0].usual_value is not None else self.own
            far = f"In {self._some(mistake.count - mistake.narrow)} it is no close call. "
            return (
                f"{'' if self.subject.view.raw_scores else far}"
                f"The data hold no {noun} of {unknown} that the model gets right, to compare with."
            )
        if mistake.verdict == "like_rival":
            return (
                f"In {self._some(mistake.like_rival)}, the activations are already nearer to "
                f"a typical {noun} of {self.rival} than to one of {self.own}."
            )
        return (
            f"In {self._some(mistake.count - mistake.like_rival)}, the activations are still "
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
        by_chance = f"errors that fell at random would put {expected} here"
        if mistake.p_value < SIGNIFICANT:
            return f"Beyond chance ({p_value(mistake.p_value)}): {by_chance}."
        classes = len(self.subject.view.classes)
        if classes > 2 and mistake.count > mistake.expected:
            return (
                f"This may be chance: {by_chance}, but one of the {classes * (classes - 1):,} "
                f"possible confusions can easily get {mistake.count:,}."
            )
        return f"This may be chance: {by_chance}."

    @property
    def advice(self) -> str:
        nouns = f"{self.subject.noun}s"
        if self.mistake.verdict == "narrow":
            return (
                f"Most are close calls. Train on more {nouns} of both classes, "
                f"or give {self.own} more weight in the loss."
            )
        if self.mistake.verdict == "like_own":
            return (
                "The activations still tell most of them apart, so try retraining the output "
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


def confusion_sections(subject: Subject, study: ConfusionStudy) -> list[Section]:
    """The pairs in plain words, and the same pairs in the paper's symbols."""
    # A lone model gets all that it was asked for; a sweep, half as many pages together.
    pages = study.asked + max(1, REPORT_CONFUSIONS // (2 * subject.among - 1))
    confusions = study.confusions[:pages]
    body = here.render(
        "confusions.html",
        subject=subject,
        study=study,
        confusions=confusions,
        in_short=IN_SHORT,
        anchor=partial(_anchor, subject),
        words=partial(Wording, subject, labelled=study.labelled),
    )
    findings = _findings(subject, study, confusions)
    sections = [
        Section(subject.anchor("confusions"), "Confused classes", body, findings, STYLE, "failures")
    ]
    return sections + _in_symbols(subject, confusions, learned=False)


def present_features(subject: Subject, study: ConfusionStudy) -> Presentation:
    """Show the pairs that the model confuses when it is run on its learned features."""
    shown = study.confusions[: max(1, REPORT_CONFUSIONS // (4 * subject.among))]
    sections = _in_symbols(subject, shown, learned=True, pairs=study.confused_pairs)
    return Presentation([subject.in_features(s, "Confused classes in features") for s in sections])


def _in_symbols(
    subject: Subject, confusions: Sequence[Confusion], **values: object
) -> list[Section]:
    if not confusions:
        return []
    body = here.render(
        "pair_symbols.html",
        subject=subject,
        confusions=confusions,
        anchor=partial(_anchor, subject),
        draw=line_diagram.line_diagram,
        **values,
    )
    title, assets = "Confused classes in symbols", STYLE + line_diagram.ASSETS
    return [Section(subject.anchor("pair-symbols"), title, body, (), assets)]


def _anchor(subject: Subject, *pair: int) -> str:
    return subject.anchor("pair-{}-{}".format(*sorted(pair)))


def _findings(
    subject: Subject, study: ConfusionStudy, confusions: Sequence[Confusion]
) -> list[Finding]:
    """Return a finding for each direction that is beyond chance, or one that says there is none."""
    mistakes = [each for confusion in confusions for each in confusion.mistakes if each.count]
    mistakes.sort(key=lambda each: -each.count)
    nouns = f"{subject.noun}s"
    if not study.labelled:
        return [_without_labels(subject, study, mistakes)]
    if not study.mistakes:
        advice = f"Analyse it on harder {nouns}, and on ones that it was not trained on."
        return [Finding(f"The model makes no error on these {nouns}.", advice=advice)]

    def finding(mistake: Mistake) -> Finding:
        words = Wording(subject, mistake, labelled=True)
        return Finding(
            words.what,
            _anchor(subject, mistake.own, mistake.rival),
            stake=max(mistake.count - mistake.expected, 0),
            rows=mistake.objects,
            sureness=words.sureness,
            advice=words.advice,
        )

    found = [finding(each) for each in mistakes if each.p_value < SIGNIFICANT]
    if found or not confusions[study.asked :]:
        return found
    text = "No two classes are confused more often than chance explains."
    most = counted(mistakes[0].count, "error")
    return [Finding(f"{text} The most frequent confusion has {most}.")]


def _without_labels(subject: Subject, study: ConfusionStudy, calls: Sequence[Mistake]) -> Finding:
    among = counted(len(subject.view), subject.noun)
    return Finding(
        f"Without labels no error can be found, but {study.mistakes:,} of the {among} "
        "are close calls between two classes.",
        rows=[each.objects[0] for each in calls],
        sureness="A close call need not be an error, and an error need not be a close call.",
        advice="Give the labels, as class folders or with `--labels`, to see where it fails.",
    )
