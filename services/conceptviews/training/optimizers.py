"""Adam and Adadelta on TensorFlow's fused kernels.

Keras's optimizers pass over each weight a dozen times, which on a CPU costs as much as a small
batch's gradient.
"""

from collections.abc import Sequence

import tensorflow as tf


class Optimizer:
    """Keeps two running means for each weight."""

    def __init__(self, weights: Sequence[tf.Variable]) -> None:
        self._means = {w.ref(): [tf.Variable(tf.zeros_like(w)) for _ in range(2)] for w in weights}

    @property
    def state(self) -> list[tf.Variable]:
        return [mean for means in self._means.values() for mean in means]

    def _handles(self, weight: tf.Variable) -> list[tf.Tensor]:
        return [variable.handle for variable in (weight, *self._means[weight.ref()])]

    def update(
        self, weight: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, updates: tf.Tensor
    ) -> None:
        """`updates` counts this one too."""
        raise NotImplementedError


class Adam(Optimizer):
    def update(
        self, weight: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, updates: tf.Tensor
    ) -> None:
        var, m, v = self._handles(weight)
        tf.raw_ops.ResourceApplyAdam(
            var=var,
            m=m,
            v=v,
            beta1_power=0.9**updates,
            beta2_power=0.999**updates,
            lr=rate,
            beta1=0.9,
            beta2=0.999,
            epsilon=1e-7,
            grad=gradient,
        )


class Adadelta(Optimizer):
    def update(
        self, weight: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, updates: tf.Tensor
    ) -> None:
        var, squares, steps = self._handles(weight)
        tf.raw_ops.ResourceApplyAdadelta(
            var=var,
            accum=squares,
            accum_update=steps,
            lr=rate,
            rho=0.95,
            epsilon=1e-7,
            grad=gradient,
        )
