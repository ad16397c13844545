"""The explanation service's steps."""

import time

from conceptviews.explanation import exports
from conceptviews.explanation.job.messages import (
    CheckKnowledge,
    ExplainConfusions,
    FindRules,
    GatherExplanation,
    ProfileNeurons,
)
from conceptviews.explanation.knowledge import Knowledge, check_table
from conceptviews.explanation.neurons import profile_neurons
from conceptviews.explanation.pairs import check_pair
from conceptviews.explanation.pictures import mistaken_objects, shown_neurons, strongest_objects
from conceptviews.explanation.results import ConfusionStudy, Explanation, NeuronStudy, RuleStudy
from conceptviews.explanation.significance import Checkpoint
from conceptviews.explanation.studies import study_confusions, study_rules
from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.effort import Effort
from conceptviews_shared.fca.formats import burmeister
from conceptviews_shared.files.tables import Table, read_table, spreadsheet_csv
from conceptviews_shared.messages.base import Checked, Part
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.messages.views import ObjectList
from conceptviews_shared.runtime.steps import StepContext, step_table
from conceptviews_shared.storage.store import Store
from conceptviews_shared.views.class_names import ClassNames
from conceptviews_shared.views.symbolic import open_symbolic

CHECKPOINT_SECONDS = 5


def _check(step: CheckKnowledge, context: StepContext) -> Checked:
    models = [ClassNames.of(context.view(view)) for view in step.views]
    for upload in step.knowledge:
        check_table(_table(upload, context.store), upload.name, models)
    for pair in step.pairs:
        check_pair(pair, models)
    return Checked()


def _find_rules(step: FindRules, context: StepContext) -> Part:
    store = context.store
    view, dichotomic = context.view(step.view), open_symbolic(store.path(step.dichotomic))
    knowledge = Knowledge(ClassNames.of(view))
    for upload in step.knowledge:
        knowledge.add(_table(upload, store), upload.name)
    effort = Effort(threads=context.settings.threads, progress=context.progress)
    study, contexts = study_rules(
        view, dichotomic, knowledge, step.options, step.seed, effort, _checkpoint(context)
    )
    files = {f"interpretation-{by}.cxt": burmeister.write(each) for by, each in contexts.items()}
    return context.part(
        study, {"rules.csv": spreadsheet_csv(exports.rule_table(study.rules)), **files}
    )


def _checkpoint(context: StepContext) -> Checkpoint:
    saved_at = time.monotonic()

    def save(state: bytes) -> None:
        nonlocal saved_at
        if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
            context.save_checkpoint(state)
            saved_at = time.monotonic()

    return Checkpoint(context.checkpoint(), save)


def _profile_neurons(step: ProfileNeurons, context: StepContext) -> Part:
    store = context.store
    view, dichotomic = context.view(step.view), open_symbolic(store.path(step.dichotomic))
    neurons = profile_neurons(view, dichotomic.objects, context.progress)
    files = {"neurons.csv": exports.neurons_csv(neurons, view)}
    return context.part(NeuronStudy(neurons=neurons), files)


def _explain_confusions(step: ExplainConfusions, context: StepContext) -> Part:
    store = context.store
    view, dichotomic = context.view(step.view), open_symbolic(store.path(step.dichotomic))
    study, gaps = study_confusions(view, dichotomic, step.pairs, step.count)
    table = exports.confusions_csv(gaps, view)
    return context.part(study, {"confusions.csv": table})


def _gather(step: GatherExplanation, context: StepContext) -> Part:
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
    pictured = store.put_message(
        ObjectList(
            indices=mistaken_objects(explanation),
            spare=strongest_objects(explanation),
            features=shown_neurons(explanation),
        )
    )
    return Part(summary=store.put_message(explanation), files=files, pictured=pictured)


def _table(upload: Upload, store: Store) -> Table:
    if upload.folder:
        raise BadInput(f"{upload.name}: this is a folder, and knowledge is a CSV or .xlsx table")
    return read_table(store.path(upload.artifact), upload.name)


STEPS = step_table(_check, _find_rules, _profile_neurons, _explain_confusions, _gather)
