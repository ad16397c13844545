"""The audit's findings in plain sentences."""

import re
from collections.abc import Sequence
from typing import Protocol

from conceptviews.auditing.results import (
    AuditSummary,
    ConfusionCell,
    Metrics,
    Sink,
    Slice,
    UnsureGroup,
    WeakClass,
)
from conceptviews_shared.pages.html import count, counted, listing, mention, percent
from conceptviews_shared.pages.presentation import Subject

_FEWEST_CARRIERS = 30


class Group(Protocol):
    """What the slices of the audit and of `diff` have in common."""

    @property
    def id(self) -> str: ...
    @property
    def conditions(self) -> Sequence[str]: ...
    @property
    def objects(self) -> int: ...
    @property
    def p_value(self) -> float: ...


def chance(p_value: float) -> str:
    """As in "about 1 in 400"."""
    if p_value < 1e-6:
        return "less than 1 in a million"
    return f"about 1 in {float(f'{1 / p_value:.1g}'):,.0f}"


def _feature_of(group: Group) -> str | None:
    return next((each for each in group.conditions if re.fullmatch(r"f\d+ is high", each)), None)


def who(group: Group, subject: Subject) -> str:
    """As in "105 images not labelled “tench” that share a look (f12) and where site is d"."""
    members, where = _members_and_place(group, subject)
    return f"{members}{' and' * bool(_feature_of(group))} where {where}" if where else members


def _members_and_place(
    group: Group, subject: Subject, implied: Sequence[str] = ()
) -> tuple[str, str]:
    """Its size, class and learned feature in words, and then its other conditions."""
    feature, members = _feature_of(group), counted(group.objects, subject.noun)
    others = [each for each in (*group.conditions, *implied) if each != feature]
    # Of one label among several, "class is not joy" reads better as "not labelled joy".
    for name in subject.view.classes[::-1]:
        for words, said in (("class is", "labelled"), ("class is not", "not labelled")):
            if f"{words} {name}" in others[-1:]:
                others, members = others[:-1], f"{members} {said} {mention(name)}"
    named = [f"perhaps “{each.name}”" for each in subject.suggested("slices", group.id)[:1]]
    if feature:
        trait = "a look" if subject.noun == "image" else "a pattern"
        members += f" that share {trait} ({', '.join([feature.split()[0], *named])})"
    elif named:
        members += f" ({named[0]})"
    return members, listing(others)


def kind_of_error(group: Slice, subject: Subject) -> str:
    """What its errors are called, in the singular."""
    classes = subject.view.classes
    if group.mistaken_for is None or len(classes) != 2:
        return "error"
    return "false positive" if group.mistaken_for == classes[1] else "false negative"


def on_label(group: Slice | UnsureGroup) -> str:
    """As in " about “joy”", for a group of a multi-label view."""
    return f" about {mention(group.label)}" if group.label else ""


def what(group: Slice, subject: Subject) -> str:
    # If all members have one label, the sentence names it even where no condition does.
    label = [each for each in group.implied if each == f"class is {next(iter(group.classes))}"]
    members, where = _members_and_place(group, subject, label)
    opening = f"Where {where}, the model" if where else "The model"
    # With several classes, the rate outside is weighted by their shares of the group.
    others = f"other {subject.noun}s with the same mix of labels"
    if len(group.classes) == 1:
        others = f"the other {subject.noun}s labelled the same"
    rates = (
        f"{percent(group.error_rate)} of the {members}, against {percent(group.other_error_rate)} "
        f"of {others}"
    )
    if group.mistaken_for is not None:
        kind, target = kind_of_error(group, subject), mention(group.mistaken_for)
        deed = "wrongly predicts" if kind == "error" else f"makes more {kind}s: it predicts"
        if group.label and group.mistaken_for != group.label:
            deed, target = "makes more false negatives: it misses", mention(group.label)
        return f"{opening} {deed} {target} for {rates}."
    text = f"{opening} is wrong{on_label(group)} on {rates}."
    target, errors = next(iter(group.taken_for.items()))
    if 2 * errors > group.errors and len(subject.view.classes) > 2:
        taken = "all" if errors == group.objects else count(errors)
        return f"{text} It takes {taken} of them for {mention(target)}."
    return text


def sureness(group: Group, subject: Subject) -> str:
    """How a slice was confirmed, and its p-value in words."""
    odds = f"Chance alone gives so clear a group in {chance(group.p_value)} searches."
    if _feature_of(group):
        return f"Confirmed on {subject.noun}s that had no part in finding the group. {odds}"
    return f"{odds} That allows for the many groups that were tried."


def _about_a_pull(group: Slice, subject: Subject, remedy: str) -> str:
    """Only an experiment that changes the inputs can show a shortcut."""
    target, search = mention(group.pulls_towards or ""), subject.results.get("triggers")
    common = f"What they share is common in {target}"
    if trigger := search and next((t for t in search.triggers if group.id in t.slices), None):
        return (
            f"{common}, and adding it makes the model take {percent(trigger.share)} of other "
            f"{subject.noun}s for that class ({trigger.id}). If it has nothing to do with "
            f"{target}, it is a shortcut: {remedy}."
        )
    if search and group.id in search.slices:
        doubt = f"No change that we tried on other {subject.noun}s showed that it causes the errors"
    else:
        doubt = "No experiment has tested whether it causes the errors"
    return f"{common}. {doubt}. The model could do better here all the same: {remedy}."


def advice(group: Slice, subject: Subject) -> str:
    nouns = f"{subject.noun}s"
    repair = (
        ", or run `conceptviews repair`"
        if subject.view.weights is not None and not group.label
        else ""
    )
    if group.pulls_towards:
        return _about_a_pull(
            group, subject, f"train on {nouns} of other classes that have it{repair}"
        )
    if group.avoidable:
        return (
            "The model could do better here: being in this group says something about the label "
            f"that its scores miss. Train on more {nouns} like these{repair}."
        )
    if group.avoidable is None:
        return (
            f"Look at these {nouns}, and report the gap. It takes the model's scores to tell "
            "whether it could do better here, or whether they are only hard."
        )
    action = f"Report the gap, and trust the model less on such {nouns}"
    if group.accuracy_gain < 0:
        action = f"The model still errs less on these {nouns} than on all the others together"
    return (
        f"{action}. Its scores give no sign that it could do better here. They may be hard, or "
        "share something that it takes for another class."
    )


def overview(metrics: Metrics) -> str:
    """The false positives and false negatives of a model with two classes."""
    assert metrics.confusion
    (_, false_positives), (false_negatives, _) = metrics.confusion
    negative, positive = metrics.classes

    def errors(amount: int, kind: str, name: str, size: int) -> str:
        among = f" ({percent(amount / size)} of those labelled {mention(name)})" if amount else ""
        return counted(amount, kind) + among

    return (
        f"With {mention(positive.name)} as the positive class, the model makes "
        f"{errors(false_positives, 'false positive', negative.name, negative.objects)} and "
        f"{errors(false_negatives, 'false negative', positive.name, positive.objects)}."
    )


def worst_labels(summary: AuditSummary, subject: Subject) -> str:
    """The labels with the lowest F1, among those that enough rows carry for it to be stable."""
    metrics = summary.metrics
    assert metrics
    common = [each for each in summary.labels if each.objects >= _FEWEST_CARRIERS] or summary.labels
    worst = [
        f"{mention(each.name)} (it finds {count(each.objects - each.false_negatives)} of "
        f"{count(each.objects)}, with {counted(each.false_positives, 'false positive')})"
        for each in common[:3]
        if (each.f1 or 0) < (metrics.micro_f1 or 0)
    ]
    text = f"The model does worst on {listing(worst)}. " if worst else ""
    return (
        f"{text}Its F1 over all labels is {metrics.micro_f1:.2f}, and it gets every label right on "
        f"{percent(metrics.accuracy)} of the {subject.noun}s."
    )


def low_recall(weak: WeakClass, subject: Subject) -> str:
    found = f"only {percent(weak.recall)}" if weak.recall else "none"
    text = (
        f"The model finds {found} of the {counted(weak.objects, subject.noun)} "
        f"labelled {mention(weak.name)}, against {percent(weak.other_recall)} of the others."
    )
    target, errors = next(iter(weak.taken_for.items()))
    if len(subject.view.classes) > 2 and 2 * errors > len(weak.errors):
        text += f" It takes {count(errors)} for {mention(target)}."
    return text + (
        f" Group {weak.explained_by} accounts for most of that." if weak.explained_by else ""
    )


def cell(found: ConfusionCell, subject: Subject) -> str:
    source = f"labelled {mention(found.label)}" if found.label else "of other classes"
    return (
        f"The model takes {counted(len(found.errors), subject.noun)} {source} for "
        f"{mention(found.predicted)}. They look alike to it, but nothing was found that they "
        "share beyond that answer."
    )


def drawn(sink: Sink, summary: AuditSummary) -> str:
    return (
        f"{count(len(sink.errors))} of the model's {count(sink.among)} errors"
        f"{' outside the confirmed groups' if summary.slices else ''} go to {mention(sink.name)}, "
        f"from {count(sink.from_classes)} other classes."
    )
