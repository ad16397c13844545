"""Training for faithful symbols, which goes beyond the paper.

Were all activations and class weights ±1, the largest logit would belong to the class at the
least Hamming distance, and the symbols would be the model. So after a plain start the class
weights are fixed to ±1 codes, each activation is drawn to its class's bit, and the last tanh is
made ever steeper (the continuation of Cao et al., HashNet, 2017).
"""

import tensorflow as tf
from keras import layers

from conceptviews.training.class_codes import class_codes
from conceptviews.training.networks import Network

PLAIN_SHARE = 0.3
BIT_LOSS = 1.0
TRAINED_STEEPNESS = 1.0
FINAL_STEEPNESS = 16.0
LARGEST_LOGIT = 16.0


def fix_class_codes(network: Network) -> None:
    weights = network.class_weights.numpy().T
    network.class_weights.assign(class_codes(weights).T * LARGEST_LOGIT / weights.shape[1])


def faithful_loss(
    network: Network, values: tf.Tensor, labels: tf.Tensor, done: tf.Tensor
) -> tf.Tensor:
    """Each example's loss, from the last hidden layer's `values` before their tanh."""
    weights = network.class_weights.value
    values *= TRAINED_STEEPNESS ** ((done - PLAIN_SHARE) / (1 - PLAIN_SHARE))
    wrong_class = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, tf.tanh(values) @ weights)
    bits = tf.gather(tf.sign(tf.transpose(weights)), labels)
    # (1 + tanh v) / 2 is sigmoid(2v), so this is each bit's cross-entropy.
    wrong_bits = tf.reduce_mean(tf.nn.softplus(-2 * values * bits), axis=1)
    return wrong_class + BIT_LOSS * wrong_bits


def steepen(network: Network) -> None:
    """Scale the last hidden layer's own weights, so that the saved network needs nothing new."""
    layer = network.last_hidden
    dense = isinstance(layer, layers.Dense)
    for weight in (layer.kernel, layer.bias) if dense else (layer.gamma, layer.beta):
        weight.assign(weight * FINAL_STEEPNESS)
