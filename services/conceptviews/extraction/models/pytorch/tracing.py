"""The operations that a PyTorch module performs, written down as it runs once.

Watching calls, and not looking for an `nn.Linear` at the end, finds functional heads too, and sees
whatever a `forward` does to the head's result.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.weak import WeakTensorKeyDictionary

from conceptviews.extraction.models.graph import (
    FeatureMap,
    Graph,
    Operation,
    has_positions,
    last_pooling,
)

SOURCE = "input"
_ARITHMETIC = ("add", "sub", "rsub", "mul", "div", "truediv")

Call = tuple[Callable[..., Any], Any, int]
"""The nth call of a function with weights of a shape. It stays the same from batch to batch."""
Turn = tuple[Callable[..., Any], int]
"""The nth call of a function, which need have no weights."""
# Enough layers to reach back to a transformer's last attention.
_LATE_LAYERS = 8
_CLASS_TOKENS = 2


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def _name(function: Any) -> str:
    """The same for `F.relu`, `x.relu_` and an exported graph's `relu.default`."""
    return getattr(function, "__name__", "").partition(".")[0].strip("_")


def operands_of(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """For a linear layer: its input, its weights, and then its bias."""
    values = [*args, *kwargs.values()]
    return [*values[1:3], values[0]] if _name(function) == "addmm" else values


def _weights_shape(operands: list[Any]) -> Any:
    return operands[1].shape if operands[1:] and isinstance(operands[1], torch.Tensor) else None


class LayerInput(TorchFunctionMode):
    """Keeps the input of one call of a linear layer."""

    def __init__(self, call: Call, kept: list[torch.Tensor]) -> None:
        super().__init__()
        self._function, self._shape, self._wanted = call
        self._numbers, self._kept = count(1), kept

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func == self._function:
            operands = operands_of(func, args, kwargs or {})
            if _weights_shape(operands) == self._shape and next(self._numbers) == self._wanted:
                self._kept.append(operands[0].clone())  # An in-place ReLU may yet overwrite it.
        return func(*args, **kwargs or {})


class Recorder(TorchFunctionMode):
    """Writes down each operation on a tensor that depends on the model's input."""

    def __init__(self, inputs: Any) -> None:
        super().__init__()
        self.names = WeakTensorKeyDictionary(dict.fromkeys(tensors_in(inputs), SOURCE))
        self.nodes: list[Operation] = []
        self.constants: dict[str, Any] = {}
        self.shapes = {SOURCE: tensors_in(inputs)[0].shape}
        self.calls: dict[str, Call] = {}
        self.turns: dict[str, Turn] = {}
        self.layers: dict[str, str] = {}
        """The innermost module in which each tensor was made."""
        self.module_outputs: dict[str, str] = {}
        self.dtypes: set[torch.dtype] = set()
        self._inside = [""]
        self._counts: Counter[Any] = Counter()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        name, operands = _name(func), operands_of(func, args, kwargs or {})
        self._counts[kind := (func, _weights_shape(operands))] += 1
        self._counts[func] += 1
        given = tensors_in(operands)
        made = given[:1] if name == "setitem" else tensors_in(result)
        if made and any(tensor in self.names for tensor in given):
            inputs = list(map(self._named, operands[:2] if name in _ARITHMETIC else given))
            if name == "batch_norm" and result.ndim == 2:  # It scales and shifts each logit.
                both = torch.arange(2).to(result)[:, None].expand(2, result.shape[1]).contiguous()
                shift, one = func(both, *args[1:], **kwargs or {})
                scaled = self._record("mul", [inputs[0], self._named(one - shift)])
                name, inputs = "add", [scaled, self._named(shift)]
            for tensor in made:
                self.dtypes.add(tensor.dtype)
                self.names[tensor] = recorded = self._record(name, inputs)
                self.shapes[recorded] = tensor.shape
                self.turns[recorded] = func, self._counts[func]
                self.calls[recorded] = *kind, self._counts[kind]
        return result

    def _named(self, value: Any) -> str:
        if isinstance(value, torch.Tensor) and value in self.names:
            return self.names[value]
        self.constants[name := f"constant {len(self.constants)}"] = value
        return name

    def _record(self, operation: str, inputs: list[str]) -> str:
        self.nodes.append(Operation(tensor := str(len(self.nodes)), operation, tuple(inputs)))
        self.layers[tensor] = self._inside[-1]
        return tensor

    @contextmanager
    def watching(self, model: torch.nn.Module) -> Iterator[None]:
        """Also note which of the model's modules is running."""

        def leave(module: Any, args: Any, output: Any) -> None:
            name = self._inside.pop()
            if name and (made := [each for each in tensors_in(output) if each in self.names]):
                self.module_outputs[name] = self.names[made[0]]

        with ExitStack() as hooks:
            for name, module in model.named_modules():
                if not isinstance(module, torch.jit.ScriptModule):
                    enter = lambda module, args, name=name: self._inside.append(name)  # noqa: E731
                    hooks.enter_context(module.register_forward_pre_hook(enter))
                    hooks.enter_context(module.register_forward_hook(leave))
            with self:
                yield


class TorchGraph(Graph):
    def __init__(self, recorded: Recorder, outputs: Sequence[str], model: torch.nn.Module) -> None:
        super().__init__(recorded.nodes, SOURCE, outputs)
        self._recorded = recorded
        self._owners = {id(p): name.rpartition(".")[0] for name, p in model.named_parameters()}

    def constant(self, tensor: str) -> np.ndarray:
        value = torch.as_tensor(self._recorded.constants[tensor])
        return value.detach().to("cpu", torch.float32, copy=True).numpy()

    def affine_map(self, node: Operation) -> tuple[np.ndarray, np.ndarray | float] | None:
        if len(node.inputs) < 2:  # Quantised weights are packed into no tensor.
            return None
        kernel = self.constant(node.inputs[1])
        if kernel.ndim < 2 or kernel.size != np.prod(kernel.shape[:2]):
            return None
        kernel = kernel.reshape(kernel.shape[:2])
        bias = self.constant(node.inputs[2]).ravel() if node.inputs[2:] else 0.0
        return (kernel.T if node.operation in ("matmul", "mm", "addmm") else kernel), bias

    def layer_name(self, node: Operation) -> str:
        weights = self._recorded.constants.get(node.inputs[1]) if node.inputs[1:] else None
        return self._recorded.layers[node.tensor] or self._owners.get(id(weights)) or node.operation

    def shape(self, tensor: str) -> Sequence[int]:
        return self._recorded.shapes.get(tensor, ())

    def width(self, layer: Operation) -> int | None:
        return self._recorded.shapes[layer.tensor][self.axis_of(layer)]

    def named_tensors(self) -> dict[str, str]:
        return self._recorded.module_outputs


@dataclass(frozen=True)
class TorchInterior:
    graph: TorchGraph
    source: str
    calls: Mapping[str, Turn]
    tapped: Callable[..., torch.Tensor]
    """Runs the model on a batch inside the given contexts, and gives the tapped values."""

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
            tapped = self.tapped(batch, torch.enable_grad(), probes)[0].float()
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


def _of_first(tensor: torch.Tensor, channel_axis: int) -> np.ndarray:
    values = tensor.detach().movedim(channel_axis, -1).float().cpu().numpy()
    tokens_first = values.ndim == 3 and values.shape[1] == 1
    return values[:, 0] if tokens_first else values[0]
