"""The verdict of `diff` in a few lines of Markdown."""

import re
from collections.abc import Iterator, Sequence

from conceptviews.auditing.diff.page import wording as words
from conceptviews.auditing.diff.results import ChangedSlice, ChangeSummary, Check
from conceptviews_shared.pages.html import count, counted
from conceptviews_shared.pages.presentation import Subject
from conceptviews_shared.records import printable

LISTED = 5
_HEADINGS = {"regressed": "Regression", "no regression": "No regression", "no labels": "No verdict"}


def markdown_summary(summary: ChangeSummary, subject: Subject, warnings: Sequence[str]) -> str:
    overall, noun = summary.overall, subject.noun
    blocks = [f"### {_HEADINGS[summary.verdict]}: {_code(summary.old)} → {_code(summary.new)}"]
    total = counted(overall.objects if overall else summary.objects, noun)
    if overall:
        counts = f"**{count(overall.broken)} broken** and **{count(overall.fixed)} fixed**"
        blocks += [f"{counts} of {total}. {words.paired_test(overall)}"]
    else:
        blocks += [f"The models disagree on **{count(summary.changed)}** of {total}."]
    if not summary.failed:
        blocks += [words.verdict(summary)]
    others = [each for each in summary.slices if not each.regressed]
    lists: dict[str, Sequence[Check | ChangedSlice]] = {
        f"Worse {words.allowance(summary)}": summary.failed,
        "Worse, but not clearly above the tolerance": [e for e in others if e.change == "broke"],
        "Groups that were fixed": [each for each in others if each.change == "fixed"],
        "Groups on which they disagree": [each for each in others if each.change == "disagree"],
    }
    for heading, tests in lists.items():
        blocks += _listed(heading, [_line(each, noun) for each in tests])
    drops = [words.check_line(each, noun, _code) for each in summary.untested_drops]
    blocks += _listed(f"The largest drops with too few {noun}s to tell them from chance", drops)
    blocks += _listed("Not tested", [words.left_out(e, noun, _code) for e in summary.left_out])
    blocks += [
        words.sensitivity(summary),
        _with_code(summary.unit),
        *_listed("Warnings", list(map(_code, warnings))),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _listed(heading: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        more = [f"and {count(len(lines) - LISTED)} more in the report"] if lines[LISTED:] else []
        yield f"{heading}:"
        yield "\n".join(f"- {line}" for line in (*lines[:LISTED], *more))


def _line(test: Check | ChangedSlice, noun: str) -> str:
    size = counted(test.objects, noun)
    if isinstance(test, Check):
        return words.check_line(test, noun, _code)
    change = words.accuracies(test.tally) if test.tally else f"{count(test.changed)} changed"
    return f"Group {test.id}, {_code(' and '.join(test.conditions))} ({size}): {change}"


def _with_code(sentence: str) -> str:
    """The sentence with the name that it quotes as a code span."""
    return re.sub("“(.*)”", lambda name: _code(name[1]), sentence, flags=re.DOTALL)


def _code(text: str) -> str:
    """The text as a code span, in which it cannot become a link, markup or a mention."""
    text = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
