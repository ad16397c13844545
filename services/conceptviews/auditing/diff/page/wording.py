"""What changed between two models, in plain sentences."""

from collections.abc import Callable, Sequence
from statistics import median

from conceptviews.auditing.diff.results import (
    Accuracies,
    ChangeCounts,
    ChangedObject,
    ChangedSlice,
    ChangeSummary,
    Check,
    LeftOut,
    PairedCounts,
)
from conceptviews.auditing.page.wording import chance, who
from conceptviews_shared.pages.html import count, counted, listing, mention, p_value, percent
from conceptviews_shared.pages.presentation import Subject
from conceptviews_shared.stats.rates import LEVEL


def points(share: float, sign: str = "") -> str:
    """A difference of accuracies, in percentage points."""
    digits = 2 if 0 < abs(share) < 0.001 else 1
    return f"{100 * share:{sign if share else ''}.{digits}f}".replace("-", "−")


def interval(tally: PairedCounts) -> str:
    return " to ".join(points(end, "+") for end in tally.interval)


def captions(examples: Sequence[ChangedObject]) -> list[str]:
    """The old answer and the new, and the label where it is neither."""
    return [
        f"{each.old} → {each.new}"
        + ("" if each.label in (None, each.old, each.new) else f", labelled {each.label}")
        for each in examples
    ]


def counts(pair: ChangeCounts, noun: str) -> str:
    if not pair.changed:
        return f"{pair.new} gives the same answer as {pair.old} for every {noun}."
    if not pair.overall:
        share = percent(pair.changed / pair.objects)
        return f"{pair.old} and {pair.new} disagree on {counted(pair.changed, noun)} ({share})."
    broken, fixed = counted(pair.overall.broken, noun), count(pair.overall.fixed)
    return f"{pair.new} breaks {broken} that {pair.old} got right, and fixes {fixed}."


def accuracies(tally: Accuracies) -> str:
    return f"from {percent(tally.old_accuracy)} to {percent(tally.new_accuracy)}"


def paired_test(tally: PairedCounts) -> str:
    return (
        f"Accuracy goes {accuracies(tally)}, a change of {points(tally.change, '+')} points "
        f"(95%: {interval(tally)}; {p_value(tally.p_value)})."
    )


def allowance(summary: ChangeSummary) -> str:
    """What a drop must exceed."""
    if not summary.tolerance:
        return "beyond chance"
    return f"beyond chance and the {100 * summary.tolerance:g}-point tolerance"


def verdict(summary: ChangeSummary) -> str:
    if not (overall := summary.overall):
        return "Without labels, neither model can be called better."
    better = overall.change > 0 and overall.p_value <= LEVEL
    if not summary.failed:
        opening = "It is more accurate overall, and nothing" if better else "Nothing"
        return f"{opening} that was tested is worse {allowance(summary)}."
    places = ["overall"] if overall.regressed else []
    if groups := sum(isinstance(each, ChangedSlice) for each in summary.failed):
        places.append(f"on {counted(groups, 'group')}")
    for checks, metric in ((summary.classes, "recall"), (summary.precision, "precision")):
        if failed := [mention(each.name or "") for each in checks if each.regressed]:
            places.append(
                f"in the {metric} of {f'{len(failed):,} classes' if failed[1:] else failed[0]}"
            )
    if values := [each.condition for each in summary.metadata if each.regressed]:
        places.append(f"on {len(values):,} metadata values" if values[1:] else f"where {values[0]}")
    opening = "It is more accurate overall, but" if better else "It is"
    return f"{opening} worse {listing(places, len(places))}, {allowance(summary)}."


def sensitivity(summary: ChangeSummary) -> str:
    """How small a drop these data could have shown."""
    if not summary.overall or summary.overall.detectable_drop is None:
        return ""
    least = points(summary.overall.detectable_drop)
    text = f"The smallest drop in accuracy that these data can show is {least} points overall"
    drops = [each.detectable_drop for each in summary.classes if each.detectable_drop is not None]
    text += f", and {points(median(drops))} points in a typical class." if drops else "."
    if blind := len(summary.classes) - len(drops):
        text += f" For {counted(blind, 'class', 'classes')}, there is too little data to show any."
    return text


def what_failed(check: Check, noun: str) -> str:
    fixed = counted(check.fixed, "was", "were") if check.fixed else "none was"
    name = mention(check.name or "")
    if check.by == "precision":
        return (
            f"The precision of {name} falls {accuracies(check)}: "
            f"{counted(check.broken, 'false positive is', 'false positives are')} new, and "
            f"{counted(check.fixed, 'is', 'are')} gone."
        )
    what = f"The recall of {name}" if check.by == "class" else f"Where {check.condition}, accuracy"
    return (
        f"{what} falls {accuracies(check)}: {count(check.broken)} of "
        f"{counted(check.objects, noun)} broke, and {fixed} fixed."
    )


def check_line(check: Check, noun: str, quote: Callable[[str], str]) -> str:
    """As in "Recall of “cat” (5 images): from 100% to 0%". `quote` encloses the user's text."""
    name = {
        "overall": "Overall",
        "class": f"Recall of {quote(check.name or '')}",
        "precision": f"Precision of {quote(check.name or '')}",
        "metadata": quote(check.condition or ""),
    }[check.by]
    return f"{name} ({counted(check.objects, noun)}): {accuracies(check)}"


def left_out(column: LeftOut, noun: str, quote: Callable[[str], str]) -> str:
    """Name the values of a column that have no test, with the drops among them."""
    why = "each is one independent unit" if column.is_unit else "too rare"
    names = [
        quote(each.name)
        + f" ({counted(each.objects, noun)}, {accuracies(each)})" * (each.change < 0)
        for each in column.worst
    ]
    names += [f"{count(more)} more"] if (more := column.values - len(names)) else []
    return (
        f"{counted(column.values, 'value')} of {quote(column.column)} ({why}): "
        f"{listing(names, len(names))}"
    )


def sureness(p_value: float) -> str:
    return (
        "Allowing for all the tests that were made, chance alone would give such a change in "
        f"{chance(p_value)} cases."
    )


def what_changed(group: ChangedSlice, subject: Subject) -> str:
    members, tally = who(group, subject), group.tally
    target, mistakes = next(iter(group.mistaken_for.items()))
    if tally:
        verb = "falls" if group.change == "broke" else "rises"
        text = f"Accuracy {verb} {accuracies(tally)} on {members}."
    else:
        text = f"The models disagree on {percent(group.changed / group.objects)} of {members}."
    if 2 * mistakes > group.changed:
        way = "is no longer" if group.change == "fixed" else "changes to"
        return f"{text} For {count(mistakes)} of them, the answer {way} {mention(target)}."
    return text
