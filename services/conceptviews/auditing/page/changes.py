"""The report of `diff`: the verdict and the broken objects, and then their evidence."""

from collections.abc import Iterator, Sequence

from conceptviews.auditing.diff.results import (
    ChangedSlice,
    ChangeSummary,
    Check,
    FeatureMatches,
    MatchedFeature,
)
from conceptviews.auditing.page import change_wording as words
from conceptviews.auditing.page import here, wording
from conceptviews.auditing.page.flips import rows_of_pairs
from conceptviews_shared.pages.html import counted
from conceptviews_shared.pages.page import Chapter, Finding, Section
from conceptviews_shared.pages.presentation import Subject

SHOWN_FEATURES, SHOWN_CHECKS, TOLD_CHECKS = 4, 100, 10


def headings(summary: ChangeSummary, subject: Subject) -> tuple[str, str]:
    """The page's title and subtitle."""
    title = {
        "regressed": f"{summary.new} has regressed from {summary.old}",
        "no regression": f"No regression found from {summary.old} to {summary.new}",
        "no labels": f"Where {summary.old} and {summary.new} disagree",
    }[summary.verdict]
    compared = f"Both models were given the same {counted(summary.objects, subject.noun)}."
    return title, f"{compared} {words.sensitivity(summary)}"


def chapter(
    subject: Subject, summary: ChangeSummary, matches: FeatureMatches, warnings: Sequence[str]
) -> Chapter:
    def section(id: str, title: str, findings: Sequence[Finding] = (), **values: object) -> Section:
        body = here.render(f"{id}.html", subject=subject, summary=summary, words=words, **values)
        return Section(id, title, body, findings, here.assets("audit.css"), "differences")

    opening = [*(Finding(each, warning=True) for each in warnings), _verdict(summary, subject)]
    groups = [_of_slice(each, subject) for each in summary.slices if each.change != "fixed"]
    sections = [
        section("changed", "What changed", opening),
        section("changed_groups", "Groups that changed", groups, wording=wording),
        section(
            "checks",
            "Classes and metadata",
            [_of_check(each, subject) for each in _told(summary)],
            tables={"Class": _worst(summary.classes), "Metadata": _worst(summary.metadata)},
            most=SHOWN_CHECKS,
        ),
        section(
            "matches",
            "Features of the two models",
            counts=matches.counts(),
            shown=_shown_features(matches),
        ),
    ]
    return Chapter(None, [s for s in sections if summary.overall or s.id != "checks"], subject)


def _verdict(summary: ChangeSummary, subject: Subject) -> Finding:
    overall, nouns = summary.overall, f"{subject.noun}s"
    examples = summary.examples["broken" if overall else "changed"]
    advice = {
        "regressed": f"Look at the broken {nouns} before you ship it: `changes.csv` lists them. "
        "`--tolerance` lets small drops pass, and holds for each class and group as for the whole.",
        "no regression": "It passes. A drop in a small class or group can go unseen, so look "
        "through `changes.csv` for any that matter to you.",
        "no labels": f"Label the {nouns} in `changes.csv`: only those can tell the models apart.",
    }[summary.verdict]
    sureness = words.paired_test(overall) if overall else ""
    if summary.failed:
        sureness += " Two equally good models fail the check at most 1 time in 20."
    return Finding(
        f"{words.counts(summary, subject.noun)} {words.verdict(summary)}",
        # No other finding can have more at stake, so this one stays first.
        stake=overall.broken if overall else 0,
        rows=[each.row for each in examples],
        captions=words.captions(examples),
        sureness=sureness,
        advice=advice if summary.changed else "Check that these are the two models that you meant.",
    )


def _of_slice(group: ChangedSlice, subject: Subject) -> Finding:
    advice = "Look for what they have in common, and for what changed about that in training."
    if group.tally and not group.regressed:
        advice = f"The drop is not clearly above the tolerance, so it fails no check. {advice}"
    return Finding(
        words.what_changed(group, subject),
        group.id,
        stake=group.tally.broken - group.tally.fixed if group.tally else 0,
        rows=[each.row for each in group.examples],
        captions=words.captions(group.examples),
        sureness=wording.sureness(group, subject),
        advice=advice,
    )


def _of_check(check: Check, subject: Subject) -> Finding:
    return Finding(
        words.what_failed(check, subject.noun),
        stake=check.broken - check.fixed,
        rows=[each.row for each in check.examples],
        captions=words.captions(check.examples),
        sureness=words.check_sureness(check),
        advice=f"See what changed about such {subject.noun}s in training. If nothing did, train "
        "again with another seed, to learn whether runs differ this much by themselves.",
    )


def _worst(checks: Sequence[Check]) -> list[Check]:
    return sorted(checks, key=lambda each: (not each.regressed, each.fixed - each.broken))


def _told(summary: ChangeSummary) -> list[Check]:
    """The failed checks, less those that only share in a drop of the whole."""
    usual = summary.overall.change if summary.overall and summary.overall.regressed else 1
    checks = _worst([*summary.classes, *summary.metadata])
    return [each for each in checks if each.regressed and each.interval[1] < usual][:TOLD_CHECKS]


def _shown_features(matches: FeatureMatches) -> dict[str, list[MatchedFeature]]:
    def of(model: str, status: str) -> list[MatchedFeature]:
        return [each for each in matches.features if (each.model, each.status) == (model, status)]

    shared = sorted(of("new", "shared"), key=lambda each: -each.from_other)
    kinds = {"only_new": of("new", "only here"), "only_old": of("old", "only here")}
    return {kind: each[:SHOWN_FEATURES] for kind, each in (kinds | {"shared": shared}).items()}


def rows_of_changes(summary: ChangeSummary) -> list[int]:
    """The objects that need pictures."""

    def rows() -> Iterator[int]:
        yield from rows_of_pairs([summary])
        for group in summary.slices:
            yield from (*(each.row for each in group.examples), *group.look_alikes)
        yield from (each.row for check in _told(summary) for each in check.examples)

    return list(rows())


def rows_of_features(matches: FeatureMatches) -> list[int]:
    shown = _shown_features(matches).values()
    return [row for features in shown for each in features for row in each.examples]
