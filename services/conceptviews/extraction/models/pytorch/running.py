"""Running a `torch.nn.Module`, and leaving it exactly as it was."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence
from torch.utils._pytree import tree_leaves, tree_map_only

from conceptviews.extraction.models.network import LoadOptions, Network, blamed_on
from conceptviews.extraction.models.pytorch.tracing import (
    LayerInput,
    Recorder,
    TorchGraph,
    TorchInterior,
    tensors_in,
)
from conceptviews.extraction.models.taps import Tap, find_tap, layer_named
from conceptviews_shared.errors import BadInput

# The model is traced on so many objects. Few other axes are as long, so theirs can be told.
EXAMPLES = 3
_HALVES = (torch.float16, torch.bfloat16)


@dataclass(frozen=True)
class Arguments:
    """What a module is called with, for one batch."""

    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    names: tuple[str, ...] = ()
    """Of the parameters that take `args`, where they are known."""

    def __len__(self) -> int:
        # The shortest, since an `EmbeddingBag` takes all words in one row, and an offset a text.
        return min(len(each) for each in self.tensors if each.ndim)

    @property
    def tensors(self) -> list[torch.Tensor]:
        return tensors_in((self.args, dict(self.kwargs)))

    @property
    def by_name(self) -> dict[str, Any]:
        return dict(zip(self.names, self.args, strict=False)) | dict(self.kwargs)

    def first(self, count: int) -> "Arguments":
        """A copy of the first objects, or of all where the tensors do not have a row for each."""
        by_rows = all(each.shape[:1] == (len(self),) for each in self.tensors)
        return self.map(lambda each: (each[:count] if by_rows else each).clone())

    def map(self, change: Callable[[torch.Tensor], torch.Tensor]) -> "Arguments":
        args, kwargs = tree_map_only(torch.Tensor, change, (self.args, dict(self.kwargs)))
        return replace(self, args=args, kwargs=kwargs)


def _of_array(batch: np.ndarray) -> Arguments:
    # A copy, since the array may be the user's or read-only, and a model may work in place.
    return Arguments((torch.tensor(batch),))


def torch_network(
    model: torch.nn.Module,
    options: LoadOptions,
    example: Any,
    encode: Callable[[Any], Arguments] = _of_array,
    **known: Any,
) -> Network:
    """`encode` turns a batch such as `example` into arguments. `known` goes to `Network`."""
    model = unwrapped(model)
    if isinstance(model, torch.jit.ScriptModule):
        raise BadInput(
            f"{options.name}: TorchScript hides its layers; give the module it was made of"
        )
    if getattr(model, "num_classes", None) == 0:
        raise BadInput(f"{options.name}: it is no classifier, as its `num_classes` is 0")
    runner = _Runner(model, options)

    def placed(batch: Any) -> Arguments:
        return runner.placed(batch if isinstance(batch, Arguments) else encode(batch))

    with blamed_on(options.name, "it fails on its input"):
        recorder = Recorder((first := placed(example)).tensors)
        outputs = runner.run(first, recorder.watching(model))
    names = [recorder.names.get(each) for each in outputs]
    if not any(names):
        raise BadInput(f"{options.name}: it returns no tensor that was computed from its input")
    graph = TorchGraph(recorder, list(filter(None, names)), model)
    tap = find_tap(graph, options.name, options.layer, options.at)
    shape, place = recorder.shapes[tap.source], names.index(tap.output)
    if len(shape) < 2:
        raise BadInput(f"{options.name}: where the view is taken, it has no values for each object")
    objects_axis = int(len(shape) == 3 and shape[1] == len(first) != shape[0])
    feature_axis = -1 if objects_axis else tap.feature_axis(graph, shape)
    keeper = _keeper(model, tap, recorder.calls, options)

    def run(batch: Any, *probing: Any) -> tuple[torch.Tensor, torch.Tensor]:
        arguments, (watching, kept) = placed(batch), keeper()
        output = runner.run(arguments, *probing, watching)[place]
        values = kept[-1].movedim(objects_axis, 0).movedim(feature_axis, -1)
        return _without_padding(values, arguments), output

    def forward(batch: Any) -> tuple[np.ndarray, np.ndarray]:
        values, output = run(batch)
        return _array(values), _array(output)

    interior = TorchInterior(graph, tap.source, recorder.turns, lambda *given: run(*given)[0])
    fed, classes = first.tensors[0], known.get("classes")
    # A head that was replaced leaves the names of the old one's classes behind.
    if classes and len(classes.names) != outputs[place][0].numel():
        known["classes"] = None
    return Network(
        options.name,
        known.pop("input_shape", tuple(fed.shape[1:])),
        _array(fed[:0]).dtype,
        tap,
        forward,
        # A GPU may use TensorFloat-32, which is the user's choice to make.
        rounds=runner.device.type != "cpu" or runner.autocast or outputs[place].dtype in _HALVES,
        reentrant=False,
        module=model,
        feature_map=interior.feature_map,
        gradients=interior.gradients,
        **known,
    )


def unwrapped(model: torch.nn.Module) -> torch.nn.Module:
    """What `torch.compile` and the data-parallel wrappers were given."""
    if isinstance(model, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return unwrapped(model.module)
    inner = dict(model.named_children()).get("_orig_mod")
    return model if inner is None else unwrapped(inner)


def chosen_device(options: LoadOptions) -> torch.device:
    found = torch.accelerator.current_accelerator(check_available=True)
    if options.device in (None, "auto"):
        return found or torch.device("cpu")
    device = torch.device(str(options.device))
    present = found and found.type == device.type
    if device.type != "cpu" and not (
        present and (device.index or 0) < torch.accelerator.device_count()
    ):
        raise BadInput(f"--device {options.device}: PyTorch sees no such device here")
    return device


class _Runner:
    def __init__(self, model: torch.nn.Module, options: LoadOptions) -> None:
        self._model = model
        state = list(chain(model.parameters(), model.buffers()))
        self.device = state[0].device if state else torch.device("cpu")
        self._dtype = next((t.dtype for t in state if t.is_floating_point()), torch.float32)
        self.autocast = options.precision == "bfloat16"

    def placed(self, arguments: Arguments) -> Arguments:
        return arguments.map(
            lambda t: t.to(self.device, self._dtype if t.is_floating_point() else None)
        )

    def run(self, arguments: Arguments, *watching: Any) -> list[torch.Tensor]:
        """The tensors that the model returns, or only its `logits` if it names any so."""
        with ExitStack() as stack:
            stack.enter_context(evaluating(self._model))
            # Not inference mode: a tensor that the model kept from it could never be trained with.
            stack.enter_context(torch.no_grad())
            if self.autocast:
                stack.enter_context(torch.autocast(self.device.type, torch.bfloat16))
            if "torch._dynamo" in sys.modules:  # Compiled parts would hide their operations.
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            for each in watching:
                stack.enter_context(each)
            result = self._model(*arguments.args, **arguments.kwargs)
        logits = (
            result.get("logits") if isinstance(result, Mapping) else getattr(result, "logits", None)
        )
        return tensors_in(result if logits is None else logits)


@contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    """Not `eval` and `train`, which would wake frozen layers, and which a module may override."""
    training = [module for module in model.modules() if getattr(module, "training", False)]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True


@contextmanager
def preserve_module_state(model: torch.nn.Module) -> Iterator[None]:
    """Leave the caller's random stream, and any buffer that counts passes, as they were."""
    saved = [(buffer, buffer.clone()) for buffer in model.buffers()]
    devices = sorted({each.device.index for each in model.parameters() if each.is_cuda})
    try:
        with torch.random.fork_rng(devices):
            yield
    finally:
        for buffer, before in saved:
            if buffer.layout == torch.strided and not torch.equal(buffer, before):
                buffer.data = before


def _keeper(
    model: torch.nn.Module, tap: Tap, calls: Mapping[str, Any], options: LoadOptions
) -> Callable[[], tuple[Any, list[torch.Tensor]]]:
    """Gives a context for one pass, and the list that the pass leaves the tapped values in."""
    if tap.entered:
        call = calls[tap.entered.tensor]
        return lambda: (mode := LayerInput(call), mode.kept)
    layer = layer_named(dict(model.named_modules()), str(options.at), options.name)

    def hooked() -> tuple[Any, list[torch.Tensor]]:
        kept: list[torch.Tensor] = []

        def keep(module: Any, args: Any, output: Any) -> None:
            kept[:] = [_first_tensor(output).clone()]  # An in-place ReLU may yet overwrite it.

        return layer.register_forward_hook(keep), kept

    return hooked


def _first_tensor(output: Any) -> torch.Tensor:
    """Packed sequences, whose tokens are interleaved, give the mean over each one's own."""
    first = tree_leaves(output, lambda each: isinstance(each, PackedSequence))[0]
    if not isinstance(first, PackedSequence):
        return tensors_in(output)[0]
    padded, lengths = pad_packed_sequence(first, batch_first=True)
    return padded.sum(1) / lengths.to(padded)[:, None]


def _without_padding(values: torch.Tensor, arguments: Arguments) -> torch.Tensor:
    """The mean over a text's own tokens, which does not depend on the rest of its batch."""
    mask = arguments.by_name.get("attention_mask")
    if mask is None or values.ndim != 3 or values.shape[:2] != mask.shape:
        return values
    real = mask.bool()[..., None]
    return values.float().where(real, 0).sum(1) / real.sum(1).clamp(min=1)


def _array(tensor: torch.Tensor) -> np.ndarray:
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    return (tensor.float() if tensor.is_floating_point() else tensor).cpu().numpy()
