"""A page for each pair of classes that the model confuses, or that was asked about."""

from collections.abc import Sequence

from conceptviews.explanation.neuron_results import Confusion, Mistake
from conceptviews.explanation.page import here
from conceptviews.explanation.page.confusion_words import IN_SHORT, SIGNIFICANT, Words
from conceptviews.explanation.results import ConfusionStudy
from conceptviews_shared.pages.charts import line_diagram
from conceptviews_shared.pages.html import counted
from conceptviews_shared.pages.page import OPENING_FINDINGS, Finding, Section
from conceptviews_shared.pages.presentation import Subject

STYLE = here.assets("explanation.css")


def confusion_sections(
    subject: Subject, study: ConfusionStudy, confusions: Sequence[Confusion]
) -> list[Section]:
    """The pairs in plain words, and the same pairs in the paper's symbols."""
    shown = {
        "subject": subject,
        "study": study,
        "confusions": sorted(confusions, key=lambda each: each.worst, reverse=True),
        "asked": confusions[: study.asked],
        "classes": subject.view.classes,
        "anchor": lambda confusion: _anchor(subject, *confusion.classes),
        "words": lambda mistake: Words(subject, mistake, study.labelled),
    }
    body = here.render("confusions.html", in_short=IN_SHORT, **shown)
    findings = _findings(subject, study, confusions)
    sections = [
        Section(subject.anchor("confusions"), "Confused classes", body, findings, STYLE, "failures")
    ]
    if confusions:
        body = here.render("pair_symbols.html", draw=line_diagram.line_diagram, **shown)
        title, assets = "Confused classes in symbols", STYLE + line_diagram.ASSETS
        sections.append(Section(subject.anchor("pair-symbols"), title, body, (), assets))
    return sections


def _anchor(subject: Subject, *pair: int) -> str:
    return subject.anchor("pair-{}-{}".format(*sorted(pair)))


def _findings(
    subject: Subject, study: ConfusionStudy, confusions: Sequence[Confusion]
) -> list[Finding]:
    """The worst direction, and the next ones that are beyond chance."""
    mistakes = [each for confusion in confusions for each in confusion.mistakes if each.count]
    mistakes.sort(key=lambda each: (-each.count, each.members))
    nouns = f"{subject.noun}s"
    if not study.labelled:
        return [_without_labels(subject, study, mistakes)]
    if not study.mistakes:
        advice = f"Analyse it on harder {nouns}, and on ones that it was not trained on."
        return [Finding(f"The model makes no error on these {nouns}.", advice=advice)]
    if confusions[study.asked :] and mistakes[0].count == 1 and study.mistakes > 1:
        return [
            Finding(
                "No class is taken for the same other class twice, so no confusion stands out "
                f"among the {study.mistakes:,} errors.",
                rows=[each.objects[0] for each in mistakes],
                sureness=f"One {subject.noun} is too few to tell a weakness from bad luck.",
                advice=f"Analyse the model on more {nouns} of each class, ideally 50 or more.",
            )
        ]

    def finding(mistake: Mistake) -> Finding:
        words = Words(subject, mistake, labelled=True)
        return Finding(
            words.what,
            _anchor(subject, mistake.own, mistake.rival),
            stake=max(mistake.count - mistake.expected, 0),
            rows=mistake.objects,
            sureness=words.sureness,
            advice=words.advice,
        )

    next_ones = [each for each in mistakes[1:OPENING_FINDINGS] if each.p_value < SIGNIFICANT]
    return [finding(each) for each in (*mistakes[:1], *next_ones)]


def _without_labels(subject: Subject, study: ConfusionStudy, calls: Sequence[Mistake]) -> Finding:
    among = counted(len(subject.view), subject.noun)
    return Finding(
        f"Without labels no error can be found, but {study.mistakes:,} of the {among} "
        "are close calls between two classes.",
        rows=[each.objects[0] for each in calls],
        sureness="A close call need not be an error, and an error need not be a close call.",
        advice="Give the labels, as class folders or with `--labels`, to see where it fails.",
    )
