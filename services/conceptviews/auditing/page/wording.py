"""A slice in plain sentences."""

import re

from conceptviews.auditing.diff.results import ChangedSlice
from conceptviews.auditing.results import AuditSummary, Sink, Slice, UnsureGroup
from conceptviews_shared.pages.html import count, counted, listing, mention, percent
from conceptviews_shared.pages.presentation import Subject


def chance(p_value: float) -> str:
    """As in "1 in 400"."""
    if p_value < 1e-6:
        return "less than 1 in a million"
    return f"about 1 in {float(f'{1 / p_value:.1g}'):,.0f}"


def who(group: Slice | UnsureGroup | ChangedSlice, subject: Subject) -> str:
    """As in "105 images that share a look (f12) and where class is not tench"."""
    feature = next((each for each in group.conditions if re.fullmatch(r"f\d+ is high", each)), None)
    others = [each for each in group.conditions if each != feature]
    trait = "a look" if subject.noun == "image" else "a pattern"
    objects = counted(group.objects, subject.noun)
    named = [f"perhaps “{each.name}”" for each in subject.suggested("slices", group.id)[:1]]
    if named and not feature:
        objects += f" ({named[0]})"
    parts = [f"that share {trait} ({', '.join([feature.split()[0], *named])})"] if feature else []
    parts += [f"where {listing(others)}"] if others else []
    return f"{objects} {' and '.join(parts)}"


def what(group: Slice, subject: Subject) -> str:
    target, errors = next(iter(group.taken_for.items()))
    text = (
        f"The model is wrong on {percent(group.error_rate)} of {who(group, subject)}, "
        f"against {percent(group.expected_error_rate)} for their classes"
    )
    if 2 * errors > group.errors:
        taken = "all" if errors == group.objects else count(errors)
        return f"{text}, and takes {taken} of them for {mention(target)}."
    return f"{text}."


def drawn(sink: Sink, summary: AuditSummary) -> str:
    return (
        f"{count(len(sink.errors))} of the model's {count(sink.among)} errors"
        f"{' outside the confirmed groups' if summary.slices else ''} go to {mention(sink.name)}, "
        f"from {count(sink.from_classes)} other classes."
    )


def sureness(group: Slice | UnsureGroup | ChangedSlice, subject: Subject) -> str:
    return (
        f"Confirmed on {subject.noun}s that had no part in finding the group. "
        f"Chance alone would do so well in {chance(group.p_value)} cases."
    )


def advice(group: Slice, subject: Subject) -> str:
    nouns = f"{subject.noun}s"
    if group.pulls_towards:
        target = mention(group.pulls_towards)
        return (
            f"What they share is common in {target}, and taking it out undoes most of those "
            f"errors. If it has nothing to do with {target}, the model has learned a shortcut: "
            f"add {nouns} of other classes that have it, or run `conceptviews repair`."
        )
    if group.mostly_suspect_labels:
        return (
            f"The model is so sure of {count(group.suspect_labels)} of these {count(group.errors)} "
            "errors that their labels may be wrong. Check them first."
        )
    return f"Look for what they have in common, and add {nouns} like them to the training data."
