"""A PyTorch model's last feature map, and the gradients of its view by that map."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from conceptviews.extraction.models.feature_map import FeatureMap, has_positions, last_pooling
from conceptviews.extraction.models.graph import Operation
from conceptviews.extraction.models.torch_graph import (
    TorchGraph,
    Turn,
    operands_of,
    tensors_in,
)

# Enough layers to reach back to a transformer's last attention.
_LATE_LAYERS = 8
_CLASS_TOKENS = 2


@dataclass(frozen=True)
class TorchInterior:
    graph: TorchGraph
    source: str
    calls: Mapping[str, Turn]
    tapped: Callable[[np.ndarray, AbstractContextManager[Any]], torch.Tensor]
    """Runs the model on a batch inside a context, and gives the tapped values."""

    def feature_map(self, batch: np.ndarray) -> FeatureMap | None:
        if not (axes := self._pooling):
            return None
        ((call, axis),) = axes.items()
        self.tapped(batch, probes := _Probes(axes))
        return FeatureMap(_of_first(probes.values[call], axis))

    def gradients(
        self, batch: np.ndarray, directions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """See `Network.gradients`. It takes the last map where more than class tokens count."""
        axes = self._pooling | self._late_layers
        probes = _Probes(axes)
        with torch.enable_grad():
            tapped = self.tapped(batch, _with_gradients(probes))[0].float()
            activations = tapped.reshape(-1, tapped.shape[-1]).mean(0)
            features = list(torch.tensor(directions).to(activations) @ activations)
        for call, axis in axes.items():
            slopes = np.stack([_of_first(probes.slope(each, call), axis) for each in features])
            if slopes.any(axis=(0, -1)).sum() > _CLASS_TOKENS:
                values = _of_first(probes.values[call], axis)
                return activations.detach().cpu().numpy(), values, slopes
        return None

    @cached_property
    def _pooling(self) -> dict[Turn, int]:
        if not (found := last_pooling(self.graph, self.source)):
            return {}
        node, tensor = found
        return {self.calls[node.tensor]: self.graph.feature_axis(tensor, self.graph.shape(tensor))}

    @cached_property
    def _late_layers(self) -> dict[Turn, int]:
        """The last first, each with the axis of its input's channels."""

        def takes_a_map(node: Operation) -> bool:
            attends = node.operation == "multi_head_attention_forward"
            return (
                (attends or self.graph.is_linear_layer(node))
                and has_positions(self.graph, node.inputs[0])
                and self.source in self.graph.downstream(node.tensor)
            )

        layers = filter(takes_a_map, reversed(list(self.graph.nodes.values())))
        late = zip(range(_LATE_LAYERS), layers, strict=False)
        return {self.calls[node.tensor]: self.graph.axis_of(node) for _, node in late}


class _Probes(TorchFunctionMode):
    """Adds zeros to the input of some calls. They have its gradient, even in a frozen model."""

    def __init__(self, calls: Collection[Turn]) -> None:
        super().__init__()
        self._calls = calls
        self._counts: Counter[Any] = Counter()
        self._zeros: dict[Turn, torch.Tensor] = {}
        self.values: dict[Turn, torch.Tensor] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operands = operands_of(func, args, kwargs := kwargs or {})
        self._counts[func] += 1
        if (call := (func, self._counts[func])) in self._calls:
            given = tensors_in(operands)[0]
            self.values[call] = given.detach().clone()
            self._zeros[call] = torch.zeros_like(given, requires_grad=True)
            probed = given + self._zeros[call]
            args, kwargs = tree_map_only(
                torch.Tensor, lambda each: probed if each is given else each, (args, kwargs)
            )
        return func(*args, **kwargs)

    def slope(self, feature: torch.Tensor, call: Turn) -> torch.Tensor:
        """Unlike `backward`, this leaves the parameters' own gradients alone."""
        zeros = self._zeros[call]
        return torch.autograd.grad(feature, zeros, retain_graph=True, materialize_grads=True)[0]


@contextmanager
def _with_gradients(probes: _Probes) -> Iterator[None]:
    with torch.enable_grad(), probes:
        yield


def _of_first(tensor: torch.Tensor, channel_axis: int) -> np.ndarray:
    values = tensor.detach().movedim(channel_axis, -1).float().cpu().numpy()
    tokens_first = values.ndim == 3 and values.shape[1] == 1
    return values[:, 0] if tokens_first else values[0]
