"""The report of an analysis: a chapter for each model, and one for all of them together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic_core import to_json

from conceptviews_shared.pages.html import PageFolder, counted, listing, percent
from conceptviews_shared.pages.page import (
    Chapter,
    Finding,
    Section,
    opening_findings,
    opening_warnings,
    page,
)
from conceptviews_shared.pages.presentation import Presentation, Subject
from conceptviews_shared.records import Notice
from conceptviews_shared.views.view import UNLABELLED

FORMAT = 1
FEWEST_IN_A_SWEEP, MOST_NAMED = 3, 3
_LIST_OF_INTEGERS = re.compile(rb"\[\n[\d,\s]+\]")
# A name in quotation marks is the user's text, and stays as it is.
_THE_MODEL = re.compile(r"(“[^”]*”)|\b[Tt]he model\b(?!-)")
here = PageFolder("conceptviews.reporting.page")


@dataclass(frozen=True)
class Presented:
    """What the analyses say about one model, or about all models together."""

    subject: Subject | None
    parts: Sequence[Presentation]
    left_out: Sequence[str]
    """Each analysis that the input did not allow, as in "for lack of a head: margins"."""

    @property
    def name(self) -> str | None:
        return self.subject.view.name if self.subject else None

    @property
    def fields(self) -> dict[str, object]:
        return {key: value for part in self.parts for key, value in part.fields.items()}

    @property
    def notices(self) -> list[Notice]:
        return list(dict.fromkeys(notice for part in self.parts for notice in part.notices))

    def sections(self) -> list[Section]:
        sections = []
        for part in self.parts:
            warnings = [Finding(notice.message, warning=True) for notice in part.notices]
            sections += [replace(s, findings=[*warnings, *s.findings]) for s in part.sections[:1]]
            sections += part.sections[1:]
        if self.subject and self.subject.among > 1:
            name = self.subject.view.name
            sections = [
                replace(s, findings=[_named(f, name) for f in s.findings]) for s in sections
            ]
        return _joined(sections)


def _named(finding: Finding, name: str) -> Finding:
    """Return the finding with the model's name for "the model", which is unclear among several."""

    def named(text: str) -> str:
        return _THE_MODEL.sub(lambda found: found[1] or name, text)

    return replace(finding, text=named(finding.text), advice=named(finding.advice))


def _joined(sections: Sequence[Section]) -> list[Section]:
    """Analyses that give their sections one id share that section."""
    by_id: dict[str, Section] = {}
    for each in sections:
        if (first := by_id.setdefault(each.id, each)) is not each:
            by_id[each.id] = replace(
                first,
                body=first.body + each.body,
                findings=[*first.findings, *each.findings],
                assets=[*first.assets, *each.assets],
            )
    return list(by_id.values())


def report_files(
    models: Sequence[Presented], joint: Presented, kind: str, seed: int
) -> dict[str, bytes]:
    """Return `report.html` and `result.json` of a job of this kind."""
    chapters = _chapters(models, joint, kind)
    return {
        "report.html": _report(models, chapters, kind),
        "result.json": _result(models, joint, chapters, seed),
    }


def _report(models: Sequence[Presented], chapters: Sequence[Chapter], kind: str) -> bytes:
    subjects = [model.subject for model in models if model.subject]
    names = [subject.view.name for subject in subjects]
    who = listing(names) if len(names) <= MOST_NAMED else counted(len(names), "model")
    has, fails = ("has", "fails") if len(models) == 1 else ("have", "fail")
    about = _about_one(subjects[0]) if len(subjects) == 1 else _about_several(subjects)
    if clean := _is_clean(subjects, chapters):
        about += " Little was found to act on."
    return page(
        f"Where {who} {fails}" if kind == "audit" else f"What {who} {has} learned",
        about,
        chapters,
        brief=clean,
    )


def _is_clean(subjects: Sequence[Subject], chapters: Sequence[Chapter]) -> bool:
    """Whether there are labels, and yet no warning, error at stake or verdict to act on."""
    findings = (f for chapter in chapters for each in chapter.sections for f in each.findings)
    labelled = all(subject.view.labels is not None for subject in subjects)
    found = any(each.stake or (each.verdict and each.advice) for each in findings)
    return labelled and not found and not opening_warnings(chapters)


def _result(
    models: Sequence[Presented], joint: Presented, chapters: Sequence[Chapter], seed: int
) -> bytes:
    entries = [{"name": each.name, **each.fields, "warnings": each.notices} for each in models]
    result = {
        "format": FORMAT,
        "seed": seed,
        "opening_warnings": [
            {"model": each.chapter.title, "text": each.finding.text}
            for each in opening_warnings(chapters)
        ],
        "findings": [each.fields() for each in opening_findings(chapters)],
        "models": entries,
        "comparison": None,
    }
    text = to_json(result | joint.fields, indent=1, inf_nan_mode="null") + b"\n"
    # A line for each cell would make the confusion matrix of 1,000 classes most of the file.
    return _LIST_OF_INTEGERS.sub(lambda found: b"".join(found[0].split()), text)


def _chapters(models: Sequence[Presented], joint: Presented, kind: str) -> list[Chapter]:
    subjects = [model.subject for model in models if model.subject]
    best = _best_of_a_sweep(subjects)
    chapters = [
        Chapter(each.name, each.sections(), each.subject, leading=not best or each.subject is best)
        for each in models
    ]
    figures = [[each for part in model.parts for each in part.figures] for model in models]
    overview = here.render(
        "overview.html",
        meanings={each.heading: each.meaning for row in figures for each in row},
        rows=zip(subjects, ({f.heading: f.value for f in row} for row in figures), strict=True),
    )
    # The overview opens the papers' part, which an audit does not have.
    glance = [] if kind == "audit" else [Section("overview", "At a glance", overview)]
    chapters.insert(0, Chapter(None, [*glance, *joint.sections()], subjects[0]))
    if left_out := _left_out(models, joint):
        body = here.render("left_out.html", lines=left_out)
        chapters.append(Chapter(None, [Section("left-out", "Left out", body, topic="inputs")]))
    return chapters


def _left_out(models: Sequence[Presented], joint: Presented) -> list[str]:
    lines = []
    for what in dict.fromkeys(what for each in (*models, joint) for what in each.left_out):
        names = [
            each.subject.view.name for each in models if each.subject and what in each.left_out
        ]
        where = f" of {listing(names)}" if 0 < len(names) < len(models) else ""
        lines.append(f"Left out{where}, {what}.")
    return lines


def _by_accuracy(subjects: Sequence[Subject]) -> list[Subject]:
    return sorted(subjects, key=lambda subject: -(subject.view.accuracy or 0))


def _best_of_a_sweep(subjects: Sequence[Subject]) -> Subject | None:
    """Only its faults open the report, which those of the worst model would otherwise fill.

    Views of different data are no sweep: the most accurate one just has the easiest data.
    """
    first, *others = (subject.view for subject in subjects)
    alike = all((len(view), view.objects) == (len(first), first.objects) for view in others)
    return _by_accuracy(subjects)[0] if alike and len(subjects) >= FEWEST_IN_A_SWEEP else None


def _about_one(subject: Subject) -> str:
    view, classes = subject.view, counted(len(subject.view.classes), "class", "classes")
    if view.multilabel:
        labels = counted(len(view.classes), "label")
        return f"It gives each of {counted(len(view), subject.noun)} any number of {labels}."
    if view.labels is None or view.accuracy is None:
        return f"It sorts {counted(len(view), subject.noun)} into {classes}. They have no labels."
    labelled = int((view.labels != UNLABELLED).sum())
    among = counted(labelled, subject.noun if labelled == len(view) else f"labelled {subject.noun}")
    errors = round(labelled * (1 - view.accuracy))
    return (
        f"It is right on {percent(view.accuracy)} of {among}, "
        f"choosing among {classes}, and makes {counted(errors, 'error') if errors else 'no error'}."
    )


def _about_several(subjects: Sequence[Subject]) -> str:
    known = [each.view for each in _by_accuracy(subjects) if each.view.accuracy is not None]
    scores = [f"{percent(view.accuracy)} for {view.name}" for view in known]
    text = f"The accuracy is {listing(scores)}." if scores else "The data have no labels."
    if scores[MOST_NAMED:]:
        text = f"The accuracy runs from {scores[-1]} to {scores[0]}."
    if best := _best_of_a_sweep(subjects):
        text += f" The findings below are about {best.view.name}, or about all the models."
    return text
