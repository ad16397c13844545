"""The paper's edge network in TensorFlow. Only training an edge classifier imports this."""

from itertools import count

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from scipy.sparse import csr_array

from conceptviews.documents.edge_network import EdgeNetwork, Layer, PairSampler

LEARNING_RATE = 1e-3
STEP_DECAY = 0.1
DECAY_AFTER = 0.75
WEIGHT_DECAY = 5e-4
# A small graph is learned sooner: it gets the fewest rounds, and one more for each 1,000 edges.
FEWEST_ROUNDS, MOST_ROUNDS, BATCHES_IN_ROUND, BATCH_SIZE = 4, 12, 100, 128
HELD_OUT_SHARE = 0.1
# A small graph cannot spare any edge.
HOLD_OUT_FROM_COVERS = 100
HELD_OUT_PAIRS = 4000


def train_network(
    intents: csr_array, documents: csr_array, covers: NDArray[np.intp], seed: int
) -> tuple[EdgeNetwork, float | None]:
    """Return the network, and its accuracy on held-out edges and as many other pairs."""
    rng = np.random.default_rng(seed)
    covers = rng.permutation(covers)
    spared = int(HELD_OUT_SHARE * len(covers)) if len(covers) >= HOLD_OUT_FROM_COVERS else 0
    learner = build(2 * documents.shape[1], seed)
    rounds = min(FEWEST_ROUNDS + len(covers) // 1000, MOST_ROUNDS)
    _fit(learner, PairSampler(intents, documents, covers[spared:], rng), rounds)
    network = export(learner)
    if not spared:
        return network, None
    pairs, is_edge = PairSampler(intents, documents, covers[:spared], rng).sample(HELD_OUT_PAIRS)
    return network, float(np.mean((network.logits(pairs) > 0) == is_edge))


def build(inputs: int, seed: int) -> keras.Sequential:
    """It gives a logit: the last unit's sigmoid is part of the loss."""
    seeds = count(seed % 2**30 * 2 + 1)

    def dense(units: int, activation: str | None = "relu") -> keras.Layer:
        return keras.layers.Dense(
            units, activation, kernel_initializer=keras.initializers.GlorotUniform(next(seeds))
        )

    return keras.Sequential(
        [
            keras.Input((inputs,)),
            dense(192),
            dense(128),
            keras.layers.BatchNormalization(momentum=0.9),
            dense(64),
            keras.layers.Dropout(0.3, seed=next(seeds)),
            dense(32),
            keras.layers.BatchNormalization(momentum=0.9),
            dense(16),
            keras.layers.Dropout(0.2, seed=next(seeds)),
            dense(1, None),
        ]
    )


def _fit(network: keras.Sequential, sampler: PairSampler, rounds: int) -> None:
    steps = rounds * BATCHES_IN_ROUND
    rates = [LEARNING_RATE, LEARNING_RATE * STEP_DECAY]
    schedule = keras.optimizers.schedules.PiecewiseConstantDecay([int(DECAY_AFTER * steps)], rates)
    optimizer = keras.optimizers.Adam(schedule)
    weights = network.trainable_variables
    optimizer.build(weights)

    # The network is so small that Keras's `fit` would spend most of its time between steps.
    @tf.function(autograph=False, jit_compile=True)
    def step(pairs: tf.Tensor, is_edge: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            logits = network(tf.cast(pairs, tf.float32), training=True)[:, 0]
            losses = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(is_edge, tf.float32), logits)
            loss = tf.reduce_mean(losses)
        gradients = zip(tape.gradient(loss, weights), weights, strict=True)
        optimizer.apply([gradient + WEIGHT_DECAY * w for gradient, w in gradients], weights)

    for _ in range(rounds):
        sample = sampler.sample(BATCHES_IN_ROUND * BATCH_SIZE)
        for batch in zip(*(np.split(part, BATCHES_IN_ROUND) for part in sample), strict=True):
            step(*batch)


def export(network: keras.Sequential) -> EdgeNetwork:
    """Once trained, batch normalisation is a scale and a shift, which the next layer absorbs."""
    layers, normalisation = [], None
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            normalisation = layer
        elif isinstance(layer, keras.layers.Dense):
            kernel, bias = layer.get_weights()
            if normalisation is not None:
                gamma, beta, mean, variance = normalisation.get_weights()
                scale = gamma / np.sqrt(variance + normalisation.epsilon)
                kernel, bias = scale[:, None] * kernel, bias + (beta - scale * mean) @ kernel
            # Weight decay leaves subnormal numbers, on which a CPU is a hundred times slower.
            kernel, bias = (np.where(np.abs(part) < 1e-12, 0, part) for part in (kernel, bias))
            layers.append(Layer(kernel, bias))
            normalisation = None
    return EdgeNetwork(layers)
