"""The explanation service's steps."""

from collections.abc import Mapping

from conceptviews.explanation import exports
from conceptviews.explanation.confusion_page import confusion_of
from conceptviews.explanation.confusions import Outcomes, gaps_of
from conceptviews.explanation.evidence import describe_rules, object_view_notices
from conceptviews.explanation.interpretation import interpretations, overlaps, summarize
from conceptviews.explanation.knowledge import Knowledge, check_table
from conceptviews.explanation.neurons import profile_neurons
from conceptviews.explanation.pairs import check_pair, find_pairs
from conceptviews.explanation.pictures import pictured_objects
from conceptviews.explanation.rules import find_rules
from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.effort import Effort
from conceptviews_shared.fca.formats import burmeister
from conceptviews_shared.files.tables import Table, read_table
from conceptviews_shared.messages.base import Message, Notice, Part
from conceptviews_shared.messages.explanation import (
    Checked,
    CheckKnowledge,
    ConfusionStudy,
    ExplainConfusions,
    Explained,
    Explanation,
    FindRules,
    GatherExplanation,
    NeuronStudy,
    ProfileNeurons,
    RuleStudy,
)
from conceptviews_shared.messages.extraction import ObjectList
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.runtime.steps import StepContext, StepTable
from conceptviews_shared.storage.store import Store
from conceptviews_shared.views.class_names import ClassNames
from conceptviews_shared.views.symbolic import open_symbolic
from conceptviews_shared.views.view_file import open_view


def _check(step: CheckKnowledge, context: StepContext) -> Checked:
    models = [ClassNames.of(open_view(context.store.path(view))) for view in step.views]
    for upload in step.knowledge:
        check_table(_table(upload, context.store), upload.name, models)
    for pair in step.pairs:
        check_pair(pair, models)
    return Checked()


def _find_rules(step: FindRules, context: StepContext) -> Part:
    store, options = context.store, step.options
    view, dichotomic = open_view(store.path(step.view)), open_symbolic(store.path(step.dichotomic))
    knowledge = Knowledge(ClassNames.of(view))
    for upload in step.knowledge:
        knowledge.add(_table(upload, store), upload.name)
    attributes = knowledge.attributes
    effort = Effort(threads=context.settings.threads, progress=context.progress)
    found = find_rules(dichotomic.classes, attributes, options, step.seed, effort)
    rules = describe_rules(found, view, dichotomic.objects, attributes)
    contexts = interpretations(dichotomic.classes, attributes, found, options.jaccard)
    study = RuleStudy(
        rules=rules,
        tables=knowledge.tables,
        interpretations=[summarize(*each) for each in contexts.items()],
        largest_overlap=overlaps(dichotomic.classes, attributes).max() if attributes else 0,
        options=options,
        notices=knowledge.notices + object_view_notices(rules),
    )
    files = {f"interpretation-{by}.cxt": burmeister.write(each) for by, each in contexts.items()}
    return _part(store, study, {"rules.csv": exports.rules_csv(rules), **files})


def _profile_neurons(step: ProfileNeurons, context: StepContext) -> Part:
    store = context.store
    view, dichotomic = open_view(store.path(step.view)), open_symbolic(store.path(step.dichotomic))
    neurons = profile_neurons(view, dichotomic.objects, context.progress)
    files = {"neurons.csv": exports.neurons_csv(neurons, view)}
    return _part(store, NeuronStudy(neurons=neurons), files)


def _explain_confusions(step: ExplainConfusions, context: StepContext) -> Part:
    store = context.store
    view, dichotomic = open_view(store.path(step.view)), open_symbolic(store.path(step.dichotomic))
    outcomes = Outcomes.of(view)
    confused, counts = outcomes.confused_pairs()
    classes = ClassNames.of(view)
    asked = {names: find_pairs(names, classes) for names in step.pairs}
    wanted = [pair for found in asked.values() for pair in found]
    pairs = wanted + confused[: step.count]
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
    table = exports.confusions_csv([gap for each in gaps.values() for gap in each], view)
    return _part(store, study, {"confusions.csv": table})


def _gather(step: GatherExplanation, context: StepContext) -> Explained:
    store = context.store
    knowledge = store.get_message(step.rules.summary, RuleStudy) if step.rules else None
    confusion = store.get_message(step.confusions.summary, ConfusionStudy)
    explanation = Explanation(
        knowledge=knowledge,
        neurons=store.get_message(step.neurons.summary, NeuronStudy).neurons,
        confusion=confusion,
        notices=(knowledge.notices if knowledge else []) + confusion.notices,
    )
    files = (step.rules.files if step.rules else {}) | step.neurons.files | step.confusions.files
    return Explained(
        part=Part(summary=store.put_message(explanation), files=files),
        pictured=store.put_message(ObjectList(indices=pictured_objects(explanation))),
    )


def _table(upload: Upload, store: Store) -> Table:
    if upload.folder:
        raise BadInput(f"{upload.name}: this is a folder, and knowledge is a CSV or .xlsx table")
    return read_table(store.path(upload.artifact), upload.name)


def _part(store: Store, summary: Message, files: Mapping[str, bytes]) -> Part:
    stored = {name: store.put_bytes(content) for name, content in files.items()}
    return Part(summary=store.put_message(summary), files=stored)


STEPS: StepTable = {
    CheckKnowledge: _check,
    FindRules: _find_rules,
    ProfileNeurons: _profile_neurons,
    ExplainConfusions: _explain_confusions,
    GatherExplanation: _gather,
}
