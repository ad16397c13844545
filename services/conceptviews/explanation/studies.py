"""The rules of a view, and its confusions, each from start to end."""

from collections.abc import Sequence

from conceptviews.explanation.confusion_page import confusion_of
from conceptviews.explanation.confusions import Gap, PairOutcomes, gaps_of
from conceptviews.explanation.evidence import describe_rules, object_view_notices
from conceptviews.explanation.interpretation import interpretations, overlaps, summarize
from conceptviews.explanation.knowledge import Knowledge
from conceptviews.explanation.pairs import find_pairs
from conceptviews.explanation.results import ConfusionStudy, RuleOptions, RuleStudy
from conceptviews.explanation.rule_results import Similarity
from conceptviews.explanation.rules import find_rules
from conceptviews.explanation.significance import NO_CHECKPOINT, Checkpoint
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.effort import Effort
from conceptviews_shared.records import Notice
from conceptviews_shared.views.class_names import ClassNames
from conceptviews_shared.views.symbolic import SymbolicView
from conceptviews_shared.views.view import View


def study_rules(
    view: View,
    dichotomic: SymbolicView,
    knowledge: Knowledge,
    options: RuleOptions,
    seed: int,
    effort: Effort,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> tuple[RuleStudy, dict[Similarity, FormalContext]]:
    """The rules, and the symbolic interpretations as contexts."""
    attributes = knowledge.attributes
    found = find_rules(dichotomic.classes, attributes, options, seed, effort, checkpoint)
    rules = describe_rules(found, view, dichotomic.objects, attributes)
    contexts = interpretations(
        dichotomic.classes, view.features, attributes, found, options.jaccard
    )
    study = RuleStudy(
        rules=rules,
        tables=knowledge.tables,
        interpretations=[summarize(*each) for each in contexts.items()],
        largest_overlap=overlaps(dichotomic.classes, attributes).max() if attributes else 0,
        options=options,
        notices=knowledge.notices + object_view_notices(rules),
    )
    return study, contexts


def study_confusions(
    view: View, dichotomic: SymbolicView, named: Sequence[tuple[str, str]], count: int
) -> tuple[ConfusionStudy, list[Gap]]:
    """The `named` pairs of classes, and then the `count` most confused."""
    outcomes = PairOutcomes.of(view)
    confused, counts = outcomes.confused_pairs()
    classes = ClassNames.of(view)
    asked = {names: find_pairs(names, classes) for names in named}
    wanted = [pair for found in asked.values() for pair in found]
    pairs = wanted + confused[:count]
    gaps = {pair: gaps_of(view, dichotomic.classes, outcomes, pair) for pair in pairs}
    study = ConfusionStudy(
        labelled=outcomes.labelled,
        mistakes=sum(counts),
        confused_pairs=len(confused),
        confusions=[confusion_of(view, dichotomic, *each) for each in gaps.items()],
        asked=len(set(wanted)),
        notices=[
            Notice(code="unknown_pair", message=f"This model has no pair “{a} vs {b}”.")
            for (a, b), found in asked.items()
            if not found
        ],
    )
    return study, [gap for each in gaps.values() for gap in each]
