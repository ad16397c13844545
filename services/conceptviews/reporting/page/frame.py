"""The report of an analysis: a chapter for each model, and one for all of them together."""

import re
from collections.abc import Mapping, Sequence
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
from conceptviews_shared.pages.presentation import Presentation, Subject, warnings_of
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

    parts: Sequence[Presentation]
    left_out: Sequence[str]
    """Each analysis that the input did not allow, as in "for lack of a head: margins"."""

    @property
    def fields(self) -> dict[str, object]:
        return {key: value for part in self.parts for key, value in part.fields.items()}

    @property
    def notices(self) -> list[Notice]:
        return list(dict.fromkeys(notice for part in self.parts for notice in part.notices))

    def sections(self, model: str | None = None) -> list[Section]:
        """Analyses that give their sections one id share it. Findings call the `model` by name."""
        by_id: dict[str, Section] = {}
        for part in self.parts:
            for at, each in enumerate(part.sections):
                findings = [*warnings_of(() if at else part.notices), *each.findings]
                each = replace(each, findings=[_named(f, model) if model else f for f in findings])
                if first := by_id.get(each.id):
                    each = replace(
                        first,
                        body=first.body + each.body,
                        findings=[*first.findings, *each.findings],
                        assets=[*first.assets, *each.assets],
                    )
                by_id[each.id] = each
        return list(by_id.values())


def _named(finding: Finding, name: str) -> Finding:
    """Return the finding with the model's name for "the model", which is unclear among several."""

    def named(text: str) -> str:
        return _THE_MODEL.sub(lambda found: found[1] or name, text)

    return replace(finding, text=named(finding.text), advice=named(finding.advice))


def report_files(
    subjects: Sequence[Subject], models: Sequence[Presented], joint: Presented, kind: str, seed: int
) -> dict[str, bytes]:
    """Return `report.html` and `result.json` of a job of this kind."""
    by_name = {subject.view.name: each for subject, each in zip(subjects, models, strict=True)}
    chapters = _chapters(subjects, by_name, joint, kind)
    result = {
        "format": FORMAT,
        "seed": seed,
        "opening_warnings": [
            {"model": each.chapter.title, "text": each.finding.text}
            for each in opening_warnings(chapters)
        ],
        "findings": [each.fields() for each in opening_findings(chapters)],
        "models": [{"name": n, **m.fields, "warnings": m.notices} for n, m in by_name.items()],
        "comparison": None,
    }
    text = to_json(result | joint.fields, indent=1, inf_nan_mode="null") + b"\n"
    # A line for each cell would make the confusion matrix of 1,000 classes most of the file.
    text = _LIST_OF_INTEGERS.sub(lambda found: b"".join(found[0].split()), text)
    return {"report.html": _report(subjects, chapters, kind), "result.json": text}


def _report(subjects: Sequence[Subject], chapters: Sequence[Chapter], kind: str) -> bytes:
    names = [subject.view.name for subject in subjects]
    who = listing(names) if len(names) <= MOST_NAMED else counted(len(names), "model")
    has, fails = ("has", "fails") if len(subjects) == 1 else ("have", "fail")
    about = _about_one(subjects[0]) if len(subjects) == 1 else _about_several(subjects)
    if clean := _is_clean(subjects, chapters):
        about += " Little was found to act on."
    title = f"Where {who} {fails}" if kind == "audit" else f"What {who} {has} learned"
    return page(title, about, chapters, brief=clean)


def _is_clean(subjects: Sequence[Subject], chapters: Sequence[Chapter]) -> bool:
    """Whether there are labels, and yet no warning, error at stake or verdict to act on."""
    findings = (f for chapter in chapters for each in chapter.sections for f in each.findings)
    labelled = all(subject.view.labels is not None for subject in subjects)
    found = any(each.stake or (each.verdict and each.advice) for each in findings)
    return labelled and not found and not opening_warnings(chapters)


def _chapters(
    subjects: Sequence[Subject], models: Mapping[str, Presented], joint: Presented, kind: str
) -> list[Chapter]:
    best, several = _best_of_a_sweep(subjects), len(subjects) > 1
    chapters = [
        Chapter(name, model.sections(name if several else None), of, leading=not best or of is best)
        for of, (name, model) in zip(subjects, models.items(), strict=True)
    ]
    figures = [[each for part in model.parts for each in part.figures] for model in models.values()]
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


def _left_out(models: Mapping[str, Presented], joint: Presented) -> list[str]:
    lines = []
    for what in dict.fromkeys(what for each in (*models.values(), joint) for what in each.left_out):
        names = [name for name, each in models.items() if what in each.left_out]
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
