"""The training loop. Stopped and resumed, it gives the same weights to the last bit."""

import io
from collections.abc import Iterator
from functools import partial

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from conceptviews.training import designs
from conceptviews.training.class_codes import class_codes
from conceptviews.training.designs import Design, Schedule
from conceptviews.training.networks import TrainableNetwork, build_network
from conceptviews.training.rows import LabelledRows
from conceptviews_shared.errors import BadInput
from conceptviews_shared.views.view import row_blocks

# Faithful training goes beyond the paper. Were all activations and class weights ±1, the largest
# logit would belong to the class at the least Hamming distance, and the symbols would be the model.
# So after this share of plain training the class weights are fixed to ±1 codes, each activation is
# drawn to its class's bit, and the last tanh is made ever steeper (the continuation of Cao et al.,
# HashNet, 2017).
PLAIN_SHARE = 0.3
# The weight of the bits' loss, against 1 for the class's.
BIT_LOSS = 4.0
# How steep the tanh gets in training, while gradients must still pass it, and then for good.
TRAINED_STEEPNESS, FINAL_STEEPNESS = 4.0, 16.0
LARGEST_LOGIT = 8.0


class Trainer:
    def __init__(
        self, design: Design, schedule: Schedule, examples: LabelledRows, classes: int, seed: int
    ) -> None:
        self.schedule = schedule = designs.completed(schedule, design.architecture)
        assert schedule.epochs and schedule.batch_size and schedule.learning_rate  # noqa: PT018
        self._design, self._examples, self._seed = design, examples, seed
        self._fast, self._peak_rate = schedule.recipe == "fast", schedule.learning_rate
        keras.utils.set_random_seed(seed)
        self.network = build_network(
            design, examples.rows, examples.indices, classes, normalise=self._fast
        )
        # The class weights move at a pace of their own, so they have their own optimizer.
        self._groups = self.network.body.trainable_variables, [self.network.class_weights]
        optimizer = keras.optimizers.Adam if self._fast else keras.optimizers.Adadelta
        self._optimizers = [optimizer() for _ in self._groups]
        for each, weights in zip(self._optimizers, self._groups, strict=True):
            each.build(weights)
        # Batches of nearly equal size, since batch normalisation cannot work on a last one of 1.
        self._batches = max(1, round(len(examples.indices) / schedule.batch_size))
        self.updates, self.total_updates = 0, schedule.epochs * self._batches
        self.losses = np.zeros(schedule.epochs)

    def run(self) -> Iterator[None]:
        """Train to the end, pausing after each batch."""
        examples = self._examples
        batch = tf.TensorSpec((None, *examples.rows.shape[1:])), tf.TensorSpec([None], tf.int64)
        signature = [*batch, *[tf.TensorSpec(())] * 2]
        plain, on_codes = (
            tf.function(partial(self._learn, coded), signature, autograph=False)
            for coded in (False, True)
        )
        coded_from = int(PLAIN_SHARE * self.total_updates)
        while self.updates < self.total_updates:
            epoch, first = divmod(self.updates, self._batches)
            order = np.random.default_rng([self._seed, epoch]).permutation(len(examples.indices))
            for chosen in np.array_split(order, self._batches)[first:]:
                coded = self._design.faithful and self.updates >= coded_from
                if coded and self.updates == coded_from:
                    fix_class_codes(self.network)
                done = (self.updates + 0.5) / self.total_updates
                rate = self._peak_rate * (designs.one_cycle(done) if self._fast else 1)
                self.updates += 1
                loss = (on_codes if coded else plain)(
                    tf.constant(examples.rows[examples.indices[chosen]].astype(np.float32)),
                    tf.constant(examples.labels[chosen], tf.int64),
                    *(tf.constant(float(each)) for each in (rate, done)),
                ).numpy()
                if not np.isfinite(loss):
                    raise self._diverged(f"the loss turned NaN in epoch {epoch + 1}")
                self.losses[epoch] += loss / self._batches
                yield
        if self._design.faithful:
            steepen(self.network)

    def _learn(
        self, coded: bool, inputs: tf.Tensor, labels: tf.Tensor, rate: tf.Tensor, done: tf.Tensor
    ) -> tf.Tensor:
        network, class_weights = self.network, self.network.class_weights.value
        with tf.GradientTape() as tape:
            values = network.body(inputs, training=True)
            if coded:
                losses = faithful_loss(network, values, labels, done)
            else:
                logits = network.activation(values) @ class_weights
                losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
            loss = tf.reduce_mean(losses)
        # Once they are codes, the class weights stay as they are.
        paces = [1.0] if coded else [1.0, designs.class_weight_pace(self.schedule, self._design)]
        gradients = tape.gradient(loss, self._groups[: len(paces)])
        for optimizer, pace, gradient in zip(self._optimizers, paces, gradients, strict=False):
            optimizer.learning_rate = pace * rate
            optimizer.apply(gradient)
        return loss

    def activations(self, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """The object view of `rows[indices]`."""
        # A convolution's output is many times its input.
        blocks = row_blocks(len(indices), max(1024, 4 * rows[0].size))
        values = (self.network.body(rows[indices[block]].astype(np.float32)) for block in blocks)
        view = np.concatenate([self.network.activation(each).numpy() for each in values])
        if not (np.isfinite(view).all() and np.isfinite(self.network.class_weights.numpy()).all()):
            raise self._diverged("the trained network's output is NaN")
        return view

    def _diverged(self, symptom: str) -> BadInput:
        return BadInput(
            f"with {self._design.neurons} {self._design.activation} neurons, {symptom}; "
            f"try a --learning-rate below {self._peak_rate:g}"
        )

    @property
    def _state(self) -> list[tf.Variable]:
        """A model's variables include its dropout's random state."""
        owners = self.network.model, *self._optimizers
        return [variable.value for owner in owners for variable in owner.variables]

    def checkpoint(self) -> bytes:
        """Its format goes with the version of the step under whose key it is stored."""
        file = io.BytesIO()
        arrays = (variable.numpy() for variable in self._state)
        np.savez(file, *arrays, updates=self.updates, losses=self.losses)
        return file.getvalue()

    def resume(self, checkpoint: bytes) -> None:
        saved = np.load(io.BytesIO(checkpoint))
        for index, variable in enumerate(self._state):
            variable.assign(saved[f"arr_{index}"])
        self.updates, self.losses = int(saved["updates"]), saved["losses"]


def fix_class_codes(network: TrainableNetwork) -> None:
    weights = network.class_weights.numpy().T
    network.class_weights.assign(class_codes(weights).T * LARGEST_LOGIT / weights.shape[1])


def faithful_loss(
    network: TrainableNetwork, values: tf.Tensor, labels: tf.Tensor, done: tf.Tensor
) -> tf.Tensor:
    """Each example's loss, from the last hidden layer's `values` before their tanh.

    With h = tanh(steepness · values) and c the class's code, it is the cross-entropy of
    softmax(h W) + BIT_LOSS · mean(-log((1 + c h) / 2)). `done` is the share of training so far.
    """
    weights = network.class_weights.value
    values *= TRAINED_STEEPNESS ** ((done - PLAIN_SHARE) / (1 - PLAIN_SHARE))
    wrong_class = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, tf.tanh(values) @ weights)
    bits = tf.gather(tf.sign(tf.transpose(weights)), labels)
    # (1 + tanh v) / 2 is sigmoid(2v), and softplus takes its logarithm without overflow.
    wrong_bits = tf.reduce_mean(tf.nn.softplus(-2 * values * bits), axis=1)
    return wrong_class + BIT_LOSS * wrong_bits


def steepen(network: TrainableNetwork) -> None:
    """Scale the last hidden layer's own weights, so that the saved network needs nothing new."""
    layer = network.last_hidden
    dense = isinstance(layer, layers.Dense)
    for weight in (layer.kernel, layer.bias) if dense else (layer.gamma, layer.beta):
        weight.assign(weight * FINAL_STEEPNESS)
