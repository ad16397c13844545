"""Training for faithful symbols, which goes beyond the paper.

Were all activations and class weights ±1, the largest logit would belong to the class at the
least Hamming distance, and the symbols would be the model. So after a plain start the class
weights are fixed to ±1 codes, each activation is drawn to its class's bit, and the last tanh is
made ever steeper (the continuation of Cao et al., HashNet, 2017).
"""

import tensorflow as tf
from keras import layers

from conceptviews.training.class_codes import class_codes
from conceptviews.training.networks import TrainableNetwork

PLAIN_SHARE = 0.3
# The weight of the bits' loss, against 1 for the class's.
BIT_LOSS = 4.0
# How steep the tanh gets in training, while gradients must still pass it, and then for good.
TRAINED_STEEPNESS, FINAL_STEEPNESS = 4.0, 16.0
LARGEST_LOGIT = 8.0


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
