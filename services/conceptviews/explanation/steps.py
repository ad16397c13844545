"""The steps and analyses that explain a view with rules, neurons and confusions."""

import time
from itertools import chain
from typing import Any

from conceptviews.auditing.features.steps import features
from conceptviews.auditing.naming.steps import model_labelled_knowledge
from conceptviews.explanation.results import (
    ClassPair,
    ConfusionStudy,
    Explanation,
    ExplanationOptions,
    NeuronProfile,
    RuleOptions,
    RuleStudy,
)
from conceptviews.scaling.steps import feature_symbols, symbols
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.tables import Table, read_table, spreadsheet_csv
from conceptviews_shared.heat import ShownFeature
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.messages.views import ObjectList
from conceptviews_shared.records import Seed, in_turns
from conceptviews_shared.runtime.analyses import Case, analysis
from conceptviews_shared.runtime.artifacts import Stored
from conceptviews_shared.runtime.plan import together
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.views.class_names import ClassNames
from conceptviews_shared.views.symbolic import SymbolicView
from conceptviews_shared.views.view import View, neuron_names

CHECKPOINT_SECONDS = 5
_FIRST_OF_A_MISTAKE = 6


def _table(upload: Upload, context: StepContext) -> Table:
    if upload.folder:
        raise BadInput(f"{upload.name}: this is a folder, and knowledge is a CSV or .xlsx table")
    return read_table(context.store.path(upload.artifact), upload.name)


@step("checking the knowledge")
def check_knowledge(
    tables: list[Upload], pairs: list[ClassPair], views: list[View], context: StepContext
) -> None:
    """Refuse a table that is unreadable, and a table or pair that fits none of the views.

    One that fits only some of them is no error: the others' explanations say so.
    """
    from conceptviews.explanation.confusions import check_pair
    from conceptviews.explanation.knowledge import check_table

    models = [ClassNames.of(view) for view in views]
    for upload in tables:
        check_table(_table(upload, context), upload.name, models)
    for pair in pairs:
        check_pair(pair, models)


@step("testing rules against chance")
def find_rules(
    view: View,
    dichotomic: SymbolicView,
    tables: list[Upload],
    options: RuleOptions,
    seed: Seed,
    context: StepContext,
) -> Part:
    from conceptviews.explanation.knowledge import Knowledge
    from conceptviews.explanation.rule_study import rule_table, study_rules
    from conceptviews.explanation.significance import Checkpoint
    from conceptviews_shared.fca.effort import Effort
    from conceptviews_shared.fca.formats import burmeister

    knowledge, saved_at = Knowledge(ClassNames.of(view)), time.monotonic()
    for upload in tables:
        knowledge.add(_table(upload, context), upload.name)

    def save(state: bytes) -> None:
        nonlocal saved_at
        if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
            context.save_checkpoint(state)
            saved_at = time.monotonic()

    effort = Effort(threads=context.settings.threads, progress=context.progress)
    checkpoint = Checkpoint(context.checkpoint(), save)
    study, contexts = study_rules(view, dichotomic, knowledge, options, seed, effort, checkpoint)
    files = {f"interpretation-{by}.cxt": burmeister.write(each) for by, each in contexts.items()}
    return context.part(study, {"rules.csv": spreadsheet_csv(rule_table(study.rules)), **files})


@step("switching neurons off")
def study_neurons(view: View, dichotomic: SymbolicView, context: StepContext) -> Part:
    from conceptviews.explanation.neurons import neurons_csv, profile_neurons

    neurons = profile_neurons(view.with_threshold_in_bias(), dichotomic.objects, context.progress)
    return context.part(neurons, {"neurons.csv": neurons_csv(neurons, view)})


@step("explaining confusions")
def explain_confusions(
    view: View, dichotomic: SymbolicView, pairs: list[ClassPair], count: int, context: StepContext
) -> Part:
    from conceptviews.explanation.confusions import study_confusions

    study, table = study_confusions(view.with_threshold_in_bias(), dichotomic, pairs, count)
    return context.part(study, {"confusions.csv": spreadsheet_csv(table)})


@step("gathering explanations")
def gather(
    rules: Stored[RuleStudy] | None,
    neurons: Stored[list[NeuronProfile]],
    confusion: Stored[ConfusionStudy],
    context: StepContext,
) -> Part:
    """Join the three parts, and choose the rows that get pictures."""
    whole = Explanation(knowledge=rules, neurons=neurons, confusion=confusion)
    mistakes = [mistake for each in confusion.confusions for mistake in each.mistakes]
    errors = [each.objects for each in sorted(mistakes, key=lambda each: -each.count)]
    # The worst mistakes get a full row of pictures before any gets more.
    first_rows = chain(*(each[:_FIRST_OF_A_MISTAKE] for each in errors))
    names, ranked = neuron_names(len(neurons)), whole.ranked_neurons
    shown = ObjectList(
        indices=list(dict.fromkeys([*first_rows, *in_turns(errors)])),
        spare=in_turns(each.strongest for _, each in ranked),
        features=[ShownFeature(name=names[n], direction=n, rows=e.strongest) for n, e in ranked],
    )
    return context.part(whole, pictured=shown)


async def _check(job: Any, views: list[Artifact]) -> None:
    if job.knowledge or (job.explanation.pairs and views):
        await check_knowledge(job.knowledge, job.explanation.pairs, views)


async def _knowledge(case: Case) -> list[Upload]:
    """The user's tables, or else the one that came of naming."""
    return case.job.knowledge or await model_labelled_knowledge(case)


async def _has_knowledge(case: Case) -> bool:
    return bool(await _knowledge(case))


async def _rules(case: Case, view: Artifact, dichotomic: Artifact) -> Part:
    options = case.job.explanation.rules
    return await find_rules(view, dichotomic, await _knowledge(case), options, case.seed)


async def _confusions(case: Case, view: Artifact, dichotomic: Artifact) -> Part:
    options = case.job.explanation
    return await explain_confusions(view, dichotomic, options.pairs, options.confusions)


@analysis(
    "rules, neurons and confusions",
    Explanation,
    page="explanation",
    needs=[symbols],
    options={"explanation": ExplanationOptions},
    absent={"rules": [], "knowledge": []},
    check=_check,
)
async def explanation(case: Case) -> Part:
    views = case.view, (await symbols(case)).intermediates["dichotomic"]

    async def rules_if_any() -> Part | None:
        return await _rules(case, *views) if await _has_knowledge(case) else None

    neurons, confusions, rules = await together(
        study_neurons(*views), _confusions(case, *views), rules_if_any()
    )
    whole = await gather(rules and rules.summary, neurons.summary, confusions.summary)
    files = (rules.files if rules else {}) | neurons.files | confusions.files
    return whole.model_copy(update={"files": files})


async def _feature_views(case: Case) -> tuple[Artifact, Artifact]:
    learned, scaled = await features(case), await feature_symbols(case)
    return learned.intermediates["view"], scaled.intermediates["dichotomic"]


@analysis(
    None, RuleStudy, page="rules:present_features", needs=[feature_symbols], only_if=_has_knowledge
)
async def feature_rules(case: Case) -> Part:
    return (await _rules(case, *await _feature_views(case))).prefixed("feature_", "rules.csv")


@analysis(None, ConfusionStudy, page="confusions:present_features", needs=[feature_symbols])
async def feature_confusions(case: Case) -> Part:
    part = await _confusions(case, *await _feature_views(case))
    return part.prefixed("feature_", "confusions.csv")
