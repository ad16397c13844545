"""The steps that split the data, train a network and report on it."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from conceptviews.extraction.steps.datasets import read_inventory
from conceptviews.training.designs import (
    Architecture,
    Design,
    Holdout,
    Schedule,
    Selection,
    Training,
)
from conceptviews.training.results import TrainingRun, ablate_result, by_cell, train_result
from conceptviews.training.rows import LabelledRows, join_arrays, selected_rows
from conceptviews.training.splitting import Data, divide
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import open_archive
from conceptviews_shared.messages.base import Artifact, Outputs
from conceptviews_shared.messages.sources import Upload, uploaded
from conceptviews_shared.messages.views import Dataset, ForErrors, ModelInput
from conceptviews_shared.model_card import Backbone, Embedded, ModelCard
from conceptviews_shared.published import Published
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


class Listed(Record):
    name: ForErrors
    dataset: Artifact
    """A stored `Dataset`."""


class Split(Holdout):
    training: Artifact
    """A stored `Selection`, as is `test`."""
    test: Artifact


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
    data: Listed, test: Listed | None, holdout: float, seed: Seed, context: StepContext
) -> Split:
    """Also refuses what cannot be learned, before any image is decoded."""
    store = context.store

    def opened(listed: Listed) -> Data:
        dataset = store.get_message(listed.dataset, Dataset)
        found = read_inventory(dataset, listed.name, store)
        return Data(
            found.name,
            found.objects,
            found.labelled.labels.tolist(),
            list(found.labelled.classes),
            arrays=dataset.shards[0].kind == "array",
            numbered=found.labelled.numbered,
            empty_classes=found.empty_classes,
            notices=found.notices,
        )

    division = divide(opened(data), opened(test) if test else None, holdout, seed)
    return Split(
        classes=division.classes,
        training=store.put_message(division.training),
        test=store.put_message(division.test),
        held_out=division.held_out,
        notices=division.notices,
        largest_share=np.bincount(division.test.labels).max() / len(division.test.labels),
    )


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


@step("training", version=2, framework=True)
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
    selections = [store.get_message(each, Selection) for each in (split.training, split.test)]
    training = selected_rows(store.path(examples.training_rows), selections[0])
    test = selected_rows(store.path(examples.test_rows), selections[1])
    _check(examples.name, design, split.classes, training, test)

    from conceptviews.training.fitting import Diverged, Trainer
    from conceptviews.training.networks import dense_layers

    trainer = Trainer(design, schedule, training, len(split.classes), seed)
    try:
        _train_resumably(trainer, context)
        activations = trainer.activations(test.rows, test.indices)
    except Diverged as error:
        raise BadInput(
            f"{examples.name}: with {design.neurons} {design.activation} neurons, "
            f"{error}; try a --learning-rate below {trainer.schedule.learning_rate:g}"
        ) from error
    view = View.unchecked(
        activations,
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
            dense_layers=dense_layers(design),
            schedule=trainer.schedule,
            objects=len(training.labels),
            unreadable=sum(len(s.labels) for s in selections)
            - len(training.labels)
            - len(test.labels),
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
        source: Published | Embedded
        if isinstance(base.source, Published):
            source = base.source
        else:
            upload = uploaded(base.source)
            source = Embedded(filename=upload.filename, folder=upload.folder)
            file = store.path(upload.artifact)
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
    from conceptviews.training.page import ablation_sections
    from conceptviews_shared.pages.page import Chapter, page

    runs = list(map(TrainingRun, trainings, assessments))
    result = ablate_result(runs, split)
    report = page(
        f"Ablation on {subject}",
        "How the activation and the width of the last hidden layer bear on a network's symbols",
        [Chapter(None, ablation_sections(result, by_cell(runs)))],
    )
    return context.outputs({"result.json": _json(result), "report.html": report})


def _json(result: Record) -> bytes:
    return result.model_dump_json(indent=2).encode() + b"\n"
