"""The operations that a PyTorch module performs, written down as it runs once.

Watching calls, and not looking for an `nn.Linear` at the end, finds functional heads too, and sees
whatever a `forward` does to the head's result.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakTensorKeyDictionary

from conceptviews.extraction.models.graph import Graph, Operation

SOURCE = "input"
_ARITHMETIC = ("add", "sub", "mul", "div", "truediv")

Call = tuple[Callable[..., Any], Any, int]
"""The nth call of a function with weights of a shape. It stays the same from batch to batch."""
Turn = tuple[Callable[..., Any], int]
"""The nth call of a function, which need have no weights."""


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

    def __init__(self, call: Call) -> None:
        super().__init__()
        self._function, self._shape, self._wanted = call
        self._numbers = count(1)
        self.kept: list[torch.Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func == self._function:
            operands = operands_of(func, args, kwargs or {})
            if _weights_shape(operands) == self._shape and next(self._numbers) == self._wanted:
                self.kept.append(operands[0].clone())  # An in-place ReLU may yet overwrite it.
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
                self.names[tensor] = recorded = self._record(name, inputs)
                self.turns[recorded] = func, self._counts[func]
                self.shapes[recorded], self.calls[recorded] = (
                    tensor.shape,
                    (*kind, self._counts[kind]),
                )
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
