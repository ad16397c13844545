"""The steps that write the outputs of `train` and `ablate`."""

from conceptviews.training.job.messages import Measured, ReportAblation, ReportTraining, Split
from conceptviews.training.page.ablation import ablation_sections
from conceptviews.training.results import TrainingRun, ablate_result, by_cell, train_result
from conceptviews_shared.messages.base import Artifact, Outputs
from conceptviews_shared.pages.page import Chapter, page
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.storage.store import Store
from conceptviews_shared.views.assessment import Assessment


def report_training(step: ReportTraining, context: StepContext) -> Outputs:
    store, trained = context.store, step.network.trained
    assert trained.model, "`train` keeps its model"
    result = train_result(_run(step.network, store), store.get_message(step.split, Split))
    files = {"result.json": _json(result, store), "model.keras": trained.model}
    return Outputs(files={**files, "view.npz": trained.view})


def report_ablation(step: ReportAblation, context: StepContext) -> Outputs:
    store = context.store
    runs = [_run(network, store) for network in step.networks]
    result = ablate_result(runs, store.get_message(step.split, Split))
    report = page(
        f"Ablation on {step.subject}",
        "How the activation and the width of the last hidden layer bear on a network's symbols",
        [Chapter(None, ablation_sections(result, by_cell(runs)))],
    )
    files = {"result.json": _json(result, store), "report.html": store.put_bytes(report)}
    return Outputs(files=files)


def _run(network: Measured, store: Store) -> TrainingRun:
    return TrainingRun(network.trained.training, store.get_message(network.assessment, Assessment))


def _json(result: Record, store: Store) -> Artifact:
    return store.put_bytes(result.model_dump_json(indent=2).encode() + b"\n")
