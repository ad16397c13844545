"""The steps that split the data, train a network and report on it."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic_core import to_json

from conceptviews.extraction.steps.datasets import read_inventory
from conceptviews.training.designs import Architecture, Design, Schedule
from conceptviews.training.results import (
    Training,
    TrainingRun,
    ablate_result,
    cells_of,
    train_result,
)
from conceptviews.training.rows import LabelledRows, join_arrays, selected_rows
from conceptviews.training.splitting import Data, Split, divide
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import open_archive
from conceptviews_shared.messages.base import Artifact, Outputs
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.messages.views import Dataset, ForErrors, ModelInput
from conceptviews_shared.model_card import Backbone, Embedded, ModelCard
from conceptviews_shared.records import Record, Seed
from conceptviews_shared.runtime.artifacts import Stored
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.storage.store import Store
from conceptviews_shared.views.assessment import Assessment
from conceptviews_shared.views.view import View

if TYPE_CHECKING:
    import keras

    from conceptviews.training.fitting import Trainer

# The wait doubles after each checkpoint: a short run keeps most of its work, and a long one
# does not spend its time writing weights.
FIRST_CHECKPOINT_SECONDS, LONGEST_CHECKPOINT_SECONDS = 2.0, 60.0


class Examples(Record):
    """Rows are an `.npz` of `x`, or a backbone's view. Images that cannot be read have none."""

    name: ForErrors
    split: Artifact
    training_rows: Artifact
    test_rows: Artifact


class Trained(Record):
    training: Training
    view: Artifact
    """Of the held-out examples."""
    model: Artifact | None


@step("holding out test examples")
def split_examples(
    names: list[ForErrors],
    datasets: list[Stored[Dataset]],
    holdout: float,
    seed: Seed,
    context: StepContext,
) -> Split:
    """A second data set is for testing. What cannot be learned is refused before decoding."""

    def opened(name: str, dataset: Dataset) -> Data:
        found = read_inventory(dataset, name, context.store)
        labelled = found.labelled.as_classes()
        return Data(
            found.name,
            found.objects,
            labelled.labels.tolist(),
            list(labelled.classes),
            arrays=dataset.shards[0].kind == "array",
            numbered=labelled.numbered,
            empty_classes=found.empty_classes,
            notices=found.notices,
        )

    data, *test = map(opened, names, datasets)
    return divide(data, test[0] if test else None, holdout, seed)


@step("reading the arrays")
def read_arrays(
    data: Upload, shards: list[Path], context: StepContext
) -> tuple[Artifact, Architecture]:
    """An `.npz` of `x`, and the kind of network that takes its rows."""
    file = context.store.path(data.artifact)
    with open_archive(file, data.name, context.settings, context.scratch) as arrays:
        # Without `x`, the shards hold `activations`.
        from_view = "x.npy" not in map(str.lower, arrays.files)
    joined = context.store.put(lambda path: join_arrays(shards, data.name, path))
    return joined, "head" if from_view else "small"


@step("training", version=3, framework=True)
def train_network(
    name: str,
    examples: Examples,
    design: Design,
    schedule: Schedule,
    seed: Seed,
    keep_model: bool = False,
    backbone: ModelInput | None = None,
    *,
    context: StepContext,
) -> Trained:
    """`backbone` is only for the card of the model that is kept."""
    store = context.store
    split = store.get_message(examples.split, Split)
    training = selected_rows(store.path(examples.training_rows), split.training)
    test = selected_rows(store.path(examples.test_rows), split.test)
    _check(examples.name, design, split.classes, training, test)

    from conceptviews.training.fitting import Trainer

    trainer = Trainer(design, schedule, training, len(split.classes), seed)
    _train_resumably(trainer, context)
    view = View.unchecked(
        trainer.activations(test.rows, test.indices),
        name=name,
        weights=trainer.network.class_weights.numpy().T,
        bias=np.zeros(len(split.classes), np.float32),
        classes=tuple(split.classes),
        labels=test.labels,
        objects=test.objects,
    )
    model = trainer.network.model
    return Trained(
        training=Training(
            design=design,
            schedule=trainer.schedule,
            objects=len(training.labels),
            losses=trainer.losses.tolist(),
        ),
        view=context.keep(view),
        model=_store_model(model, split.classes, backbone, store) if keep_model else None,
    )


def _check(
    name: str, design: Design, classes: list[str], training: LabelledRows, test: LabelledRows
) -> None:
    neurons = design.neurons
    if len(missing := np.setdiff1d(range(len(classes)), training.labels)):
        raise BadInput(f"{name}: no training image of {classes[missing[0]]!r} can be read")
    if not len(test.labels):
        raise BadInput(f"{name}: none of the test images can be read")
    if training.rows.shape[1:] != test.rows.shape[1:]:
        raise BadInput(
            f"{name}: its examples have the shape {training.rows.shape[1:]}, "
            f"and those of the test data {test.rows.shape[1:]}"
        )
    if design.faithful and len(classes) > 2**neurons:
        raise BadInput(
            f"{name}: {neurons} neurons cannot give {len(classes):,} classes a code each; "
            f"--faithful needs {(len(classes) - 1).bit_length()} or more"
        )


def _train_resumably(trainer: "Trainer", context: StepContext) -> None:
    if checkpoint := context.checkpoint():
        trainer.resume(checkpoint)
    saved_at, wait = time.monotonic(), FIRST_CHECKPOINT_SECONDS
    for _ in trainer.run():
        context.progress(trainer.updates, trainer.total_updates)
        if time.monotonic() - saved_at >= wait:
            context.save_checkpoint(trainer.checkpoint())
            saved_at, wait = time.monotonic(), min(2 * wait, LONGEST_CHECKPOINT_SECONDS)


def _store_model(
    model: "keras.Model", classes: list[str], base: ModelInput | None, store: Store
) -> Artifact:
    from conceptviews.training.networks import write_model

    backbone, file = None, None
    if base:
        source: Any = base.source
        if isinstance(source, Upload):
            file = store.path(source.artifact)
            source = Embedded(filename=source.filename, folder=source.folder)
        backbone = Backbone(
            source=source, preprocessing=base.preprocessing, layer=base.layer, at=base.at
        )
    card = ModelCard(classes=classes, backbone=backbone)
    return store.put(lambda path: write_model(model, card, file, path))


@step("writing the result")
def report_training(
    split: Stored[Split], trained: Trained, assessment: Stored[Assessment], context: StepContext
) -> Outputs:
    result = train_result(TrainingRun(trained.training, assessment), split)
    return context.outputs(
        {"result.json": _json(result), "model.keras": trained.model, "view.npz": trained.view}
    )


@step("writing the report")
def report_ablation(
    subject: str,
    split: Stored[Split],
    trainings: list[Training],
    assessments: list[Stored[Assessment]],
    context: StepContext,
) -> Outputs:
    from conceptviews.training.page import ablation_report

    runs = list(map(TrainingRun, trainings, assessments))
    result = ablate_result(runs, split)
    report = ablation_report(subject, result, cells_of(runs))
    return context.outputs({"result.json": _json(result), "report.html": report})


def _json(result: object) -> bytes:
    return to_json(result, indent=2) + b"\n"
