"""The training service's steps."""

import time
from typing import TYPE_CHECKING

import numpy as np

from conceptviews.training.designs import Selection, Training
from conceptviews.training.job.messages import (
    JoinArrays,
    JoinedArrays,
    Listed,
    Split,
    SplitExamples,
    Trained,
    TrainNetwork,
)
from conceptviews.training.job.reports import report_ablation, report_training
from conceptviews.training.rows import LabelledRows, join_arrays, selected_rows
from conceptviews.training.splitting import Data, divide
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import open_archive
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.sources import uploaded
from conceptviews_shared.messages.views import DataIndex, Dataset, ModelInput
from conceptviews_shared.model_card import Backbone, Embedded, ModelCard
from conceptviews_shared.published import Published
from conceptviews_shared.runtime.steps import StepContext, step_table
from conceptviews_shared.storage.store import Store
from conceptviews_shared.views.view import View
from conceptviews_shared.views.view_file import write_view

if TYPE_CHECKING:
    import keras

    from conceptviews.training.fitting import Trainer

# The wait doubles after each checkpoint: a short run keeps most of its work, and a long one
# does not spend its time writing weights.
FIRST_CHECKPOINT_SECONDS, LONGEST_CHECKPOINT_SECONDS = 2.0, 60.0


def split_examples(step: SplitExamples, context: StepContext) -> Split:
    store = context.store

    def opened(listed: Listed) -> Data:
        dataset = store.get_message(listed.dataset, Dataset)
        index = store.get_message(dataset.index, DataIndex)
        return Data(
            listed.name,
            index.objects,
            index.labels,
            dataset.classes,
            arrays=dataset.shards[0].kind == "array",
            numbered=dataset.numbered,
            empty_classes=dataset.empty_classes,
            notices=dataset.notices,
        )

    test = opened(step.test) if step.test else None
    division = divide(opened(step.data), test, step.holdout, step.seed)
    return Split(
        classes=division.classes,
        training=store.put_message(division.training),
        test=store.put_message(division.test),
        held_out=division.held_out,
        notices=division.notices,
        largest_share=np.bincount(division.test.labels).max() / len(division.test.labels),
    )


def read_arrays(step: JoinArrays, context: StepContext) -> JoinedArrays:
    store = context.store
    shards = [store.path(shard.artifact) for shard in step.shards]
    data = store.path(step.data.artifact)
    with open_archive(data, step.data.name, context.settings, context.scratch) as arrays:
        # Without `x`, the shards hold `activations`.
        from_view = "x.npy" not in map(str.lower, arrays.files)
    file = store.put(lambda path: join_arrays(shards, step.data.name, path))
    return JoinedArrays(file=file, from_view=from_view)


def train_network(step: TrainNetwork, context: StepContext) -> Trained:
    store, examples = context.store, step.examples
    split = store.get_message(examples.split, Split)
    selections = [store.get_message(each, Selection) for each in (split.training, split.test)]
    training = selected_rows(store.path(examples.training_rows), selections[0])
    test = selected_rows(store.path(examples.test_rows), selections[1])
    _check(step, split.classes, training, test)

    from conceptviews.training.fitting import Diverged, Trainer
    from conceptviews.training.networks import dense_layers

    trainer = Trainer(step.design, step.schedule, training, len(split.classes), step.seed)
    try:
        _train_resumably(trainer, context)
        activations = trainer.activations(test.rows, test.indices)
    except Diverged as error:
        raise BadInput(
            f"{examples.name}: with {step.design.neurons} {step.design.activation} neurons, "
            f"{error}; try a --learning-rate below {trainer.schedule.learning_rate:g}"
        ) from error
    view = View.unchecked(
        activations,
        name=step.name,
        weights=trainer.network.class_weights.numpy().T,
        bias=np.zeros(len(split.classes), np.float32),
        classes=tuple(split.classes),
        labels=test.labels,
        objects=test.objects,
    )
    model = trainer.network.model
    return Trained(
        training=Training(
            design=step.design,
            dense_layers=dense_layers(step.design),
            schedule=trainer.schedule,
            objects=len(training.labels),
            unreadable=sum(len(s.labels) for s in selections)
            - len(training.labels)
            - len(test.labels),
            losses=trainer.losses.tolist(),
        ),
        view=store.put(lambda path: write_view(view, path)),
        model=_store_model(model, split.classes, step.backbone, store) if step.keep_model else None,
    )


def _check(
    step: TrainNetwork, classes: list[str], training: LabelledRows, test: LabelledRows
) -> None:
    name, neurons = step.examples.name, step.design.neurons
    if len(missing := np.setdiff1d(range(len(classes)), training.labels)):
        raise BadInput(f"{name}: no training image of {classes[missing[0]]!r} can be read")
    if not len(test.labels):
        raise BadInput(f"{name}: none of the test images can be read")
    if training.rows.shape[1:] != test.rows.shape[1:]:
        raise BadInput(
            f"{name}: its examples have the shape {training.rows.shape[1:]}, "
            f"and those of the test data {test.rows.shape[1:]}"
        )
    if step.design.faithful and len(classes) > 2**neurons:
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
    from conceptviews.training.model_file import write_model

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


STEPS = step_table(split_examples, read_arrays, train_network, report_training, report_ablation)
