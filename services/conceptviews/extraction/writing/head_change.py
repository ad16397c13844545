"""Which of a model's stored tensors are its head, and what they become.

They are found by their values, which are the same in every format, whatever it calls them. The
model may scale each output after the layer, so a row need only be proportional to the view's.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from math import prod
from os.path import commonprefix
from typing import Any, NamedTuple

import numpy as np

from conceptviews_shared.errors import BadInput
from conceptviews_shared.views.view import LinearHead

# A model may round its weights to bfloat16 before it uses them.
ROUNDING = 5e-3


class _Match(NamedTuple):
    gap: float
    name: str
    scales: np.ndarray
    """For each output: the view's row over the stored one."""
    kernel: np.ndarray
    """The new one, in the shape of the stored one."""


@dataclass(frozen=True)
class HeadChange:
    old: LinearHead
    new: LinearHead
    model: str
    """For error messages."""

    def tensors(
        self, stored: Mapping[str, Any], read: Callable[[Any], Any] = np.asarray
    ) -> dict[str, np.ndarray]:
        """New values, by name. Only tensors of a fitting shape are `read`."""

        def sized(size: int) -> Iterator[tuple[str, np.ndarray]]:
            named = (each for each in stored.items() if prod(each[1].shape or ()) == size)
            return ((name, np.asarray(read(tensor), np.float64)) for name, tensor in named)

        forms = [(self.old, self.new)]
        if len(self.old.weights) == 2:
            forms.append((_one_output(self.old), _one_output(self.new)))
        found = [
            (match, old.bias, new.bias)
            for old, new in forms
            for name, kernel in sized(old.weights.size)
            for match in _matches(name, kernel, old.weights, new.weights)
        ]
        if not found:
            raise BadInput(
                f"{self.model}: none of its weights are the view's head. The view is of another "
                "model, or this one computes its head from other weights"
            )
        # A checkpoint may hold the head twice, and its moving average is not the head.
        closest, changed = min(match.gap for match, *_ in found), {}
        for match, old_bias, new_bias in (e for e in found if e[0].gap <= closest + 1e-6):
            changed[match.name] = match.kernel
            if not np.array_equal(old_bias, new_bias):
                name, bias = self._bias(match, old_bias, dict(sized(len(old_bias))))
                changed[name] = bias + ((new_bias - old_bias) / match.scales).reshape(bias.shape)
        return changed

    def _bias(
        self, match: _Match, wanted: np.ndarray, candidates: dict[str, np.ndarray]
    ) -> tuple[str, np.ndarray]:
        """By its values, or by its name where the model adds more to it."""

        def likeness(name: str) -> tuple[bool, int]:
            equal = is_near(match.scales * candidates[name].ravel(), wanted)
            return equal, len(commonprefix([name, match.name]))  # noqa: RUF071, they are no paths

        name = max(candidates, key=likeness, default=None)
        if name is None or not (likeness(name)[0] or _layer_of(name) == _layer_of(match.name)):
            raise BadInput(f"{self.model}: its head, {match.name}, has no bias that could change")
        return name, candidates[name]


def is_near(values: np.ndarray, wanted: np.ndarray) -> bool:
    return values.shape == wanted.shape and _gap(values, wanted) <= ROUNDING


def _gap(values: np.ndarray, wanted: np.ndarray) -> float:
    return float(np.linalg.norm(values - wanted) / (np.linalg.norm(wanted) or 1))


def _one_output(head: LinearHead) -> LinearHead:
    """The sigmoid that a view holds as two classes."""
    return LinearHead(np.diff(head.weights, axis=0), np.diff(head.bias))


def _layer_of(tensor: str) -> str:
    return tensor[: max(0, *map(tensor.rfind, "./"))]


def _matches(name: str, kernel: np.ndarray, old: np.ndarray, new: np.ndarray) -> Iterator[_Match]:
    """Outputs may come first or last, and a convolution has further axes of length 1."""
    for turned in (False, True):
        rows = kernel.reshape(old.shape[::-1]).T if turned else kernel.reshape(old.shape)
        squares = np.vecdot(rows, rows)
        scales = np.divide(np.vecdot(rows, old), squares, np.ones(len(old)), where=squares > 0)
        if (gap := _gap(scales[:, None] * rows, old)) <= ROUNDING and scales.all():
            changed = new / scales[:, None]
            yield _Match(
                gap, name, scales, (changed.T if turned else changed).reshape(kernel.shape)
            )
