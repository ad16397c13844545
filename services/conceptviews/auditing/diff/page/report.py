"""The report of `diff`: the verdict and the broken rows, and then their evidence."""

from collections.abc import Iterator, Sequence

from conceptviews.auditing.diff.page import here
from conceptviews.auditing.diff.page import wording as words
from conceptviews.auditing.diff.results import (
    LARGE_DROP,
    ChangeCounts,
    ChangedSlice,
    ChangesFromFirst,
    ChangeSummary,
    Check,
    FeatureMatches,
    MatchedFeature,
)
from conceptviews.auditing.page import here as audit_pages
from conceptviews_shared.pages.html import counted, mention
from conceptviews_shared.pages.page import Chapter
from conceptviews_shared.pages.presentation import Finding, Presentation, Section, Subject

SHOWN_FEATURES, SHOWN_CHECKS, TOLD_CHECKS, TOLD_DROPS = 4, 100, 10, 3
PICTURED_PAIRS = 3
# Among many rare values, some always lose a row or two.
_FEWEST_LOST = 3


def headings(summary: ChangeSummary, subject: Subject) -> tuple[str, str]:
    """The page's title and subtitle."""
    title = {
        "regressed": f"{summary.new} has regressed from {summary.old}",
        "no regression": f"No regression found from {summary.old} to {summary.new}",
        "no labels": f"Where {summary.old} and {summary.new} disagree",
    }[summary.verdict]
    compared = f"Both models were given the same {counted(summary.objects, subject.noun)}."
    return title, f"{compared} {summary.unit} {words.sensitivity(summary)}"


def chapter(
    subject: Subject, summary: ChangeSummary, matches: FeatureMatches, warnings: Sequence[str]
) -> Chapter:
    def section(id: str, title: str, findings: Sequence[Finding] = (), **values: object) -> Section:
        body = here.render(f"{id}.html", subject=subject, summary=summary, words=words, **values)
        return Section(id, title, body, findings, audit_pages.assets("audit.css"), "differences")

    opening = [*(Finding(each, warning=True) for each in warnings), _verdict(summary, subject)]
    groups = [_of_slice(each, subject) for each in summary.slices if each.change != "fixed"]
    sections = [
        section("changed", "What changed", opening),
        section("changed_groups", "Groups that changed", groups),
        section(
            "checks",
            "Classes and metadata",
            [*(_of_check(each, subject) for each in _told(summary)), *_untested(summary, subject)],
            tables={
                "Recall of": _worst(summary.classes),
                "Precision of": _worst(summary.precision),
                "Accuracy where": _worst(summary.metadata),
            },
            left_out=[words.left_out(each, subject.noun, mention) for each in summary.left_out],
            most=SHOWN_CHECKS,
        ),
        section(
            "matches",
            "Features of the two models",
            counts=matches.counts(),
            shown=_shown_features(matches),
        ),
    ]
    has_content = {"checks": summary.overall, "matches": matches.features}
    return Chapter(None, [each for each in sections if has_content.get(each.id, True)], subject)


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
        verdict=True,
        stake=overall.broken if overall and summary.failed else 0,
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
        stake=group.tally.broken - group.tally.fixed if group.tally and group.regressed else 0,
        rows=[each.row for each in group.examples],
        captions=words.captions(group.examples),
        sureness=words.sureness(group.p_value),
        advice=advice,
    )


def _of_check(check: Check, subject: Subject) -> Finding:
    return Finding(
        words.what_failed(check, subject.noun),
        stake=max(0, check.broken - check.fixed),
        rows=[each.row for each in check.examples],
        captions=words.captions(check.examples),
        sureness=words.sureness(check.regression_p_value),
        advice=f"See what changed about such {subject.noun}s in training. If nothing did, train "
        "again with another seed, to learn whether runs differ this much by themselves.",
    )


def _untested(summary: ChangeSummary, subject: Subject) -> Iterator[Finding]:
    nouns = f"{subject.noun}s"
    advice = f"If one of them would matter to you, label more such {nouns}."
    for column in summary.left_out[:1]:
        drop, rows = -column.worst[0].change, column.worst[0].objects
        is_large = drop > max(summary.tolerance, LARGE_DROP) and round(drop * rows) >= _FEWEST_LOST
        if is_large and not column.is_unit:
            yield Finding(
                f"There is no test of {words.left_out(column, subject.noun, mention)}.",
                sureness="Such drops may be chance, and have no part in the verdict.",
                advice=advice,
            )
    # Among hundreds of metadata values some always lose two rows, which is no news.
    if drops := [e for e in summary.untested_drops if e.by != "metadata" or e.interval[1] < 0]:
        more = len(drops[TOLD_DROPS:])
        lines = [words.check_line(each, subject.noun, mention) for each in drops[:TOLD_DROPS]]
        lines += [f"There {'are' if more > 1 else 'is'} {more:,} more"] if more else []
        yield Finding(
            f"Some large drops have too few {nouns} to tell them from chance. {'. '.join(lines)}.",
            sureness="They may be chance, and have no part in the verdict.",
            advice=advice,
        )


def _worst(checks: Sequence[Check]) -> list[Check]:
    return sorted(checks, key=lambda each: (not each.regressed, each.change * each.objects))


def _told(summary: ChangeSummary) -> list[Check]:
    """The failed checks, without those that repeat a drop of the whole, a recall or a slice."""
    usual = summary.overall.change if summary.overall and summary.overall.regressed else 1
    fallen = {each.name for each in summary.classes if each.regressed}

    def is_news(check: Check) -> bool:
        repeats = check.by == "precision" and {each.label for each in check.examples} <= fallen
        repeats |= [check.condition] in [s.conditions for s in summary.slices if s.regressed]
        return check.regressed and check.interval[1] < usual and not repeats

    return list(filter(is_news, _worst(summary.checks[1:])))[:TOLD_CHECKS]


def _shown_features(matches: FeatureMatches) -> dict[str, list[MatchedFeature]]:
    def of(model: str, status: str) -> list[MatchedFeature]:
        return [each for each in matches.features if (each.model, each.status) == (model, status)]

    shared = sorted(of("new", "shared"), key=lambda each: -each.from_other)
    kinds = {"only_new": of("new", "only here"), "only_old": of("old", "only here")}
    return {kind: each[:SHOWN_FEATURES] for kind, each in (kinds | {"shared": shared}).items()}


def rows_of_changes(summary: ChangeSummary) -> list[int]:
    """The rows that need pictures."""
    rows = rows_of_pairs([summary])
    for group in summary.slices:
        rows += *(each.row for each in group.examples), *group.look_alikes
    return rows + [each.row for check in _told(summary) for each in check.examples]


def rows_of_features(matches: FeatureMatches) -> list[int]:
    shown = _shown_features(matches).values()
    return [row for features in shown for each in features for row in each.examples]


def present(subjects: Sequence[Subject], changes: ChangesFromFirst) -> Presentation:
    """The section of `analyze` on what its later models fix and break."""
    fields = {"differences": [each.model_dump(exclude={"examples"}) for each in changes.pairs]}
    if not changes.pairs:
        return Presentation([], fields)
    body = here.render(
        "differences.html",
        subject=subjects[0],
        pairs=changes.pairs,
        pictured=_pictured(changes.pairs),
        words=words,
    )
    section = Section("differences", "Where they differ", body, topic="differences")
    return Presentation([section], fields)


def _pictured(pairs: Sequence[ChangeCounts]) -> list[ChangeCounts]:
    return sorted(pairs, key=lambda pair: -pair.changed)[:PICTURED_PAIRS]


def rows_of_pairs(pairs: Sequence[ChangeCounts]) -> list[int]:
    """The rows that need pictures."""
    kinds = (kind for pair in _pictured(pairs) for kind in pair.examples.values())
    return [each.row for kind in kinds for each in kind]
