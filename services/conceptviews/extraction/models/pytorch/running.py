"""Running a `torch.nn.Module`, and leaving it exactly as it was."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any
from weakref import WeakSet

import numpy as np
import torch
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from conceptviews.extraction.models.hugging_face import check_problem_type, own_classes
from conceptviews.extraction.models.network import (
    FLOAT32,
    HALF,
    TENSORFLOAT32,
    LoadOptions,
    Network,
    blamed_on,
)
from conceptviews.extraction.models.pytorch.tracing import (
    LayerInput,
    Recorder,
    TorchGraph,
    TorchInterior,
    tensors_in,
)
from conceptviews.extraction.models.taps import find_tap, layer_named
from conceptviews_shared.errors import BadInput

# The model is traced on so many objects.
EXAMPLES = 3
_HALVES = {torch.float16, torch.bfloat16}
_TF32_SWITCHES = (torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn)
_adopted: WeakSet[torch.nn.Module] = WeakSet()


@dataclass(frozen=True)
class Arguments:
    """What a module is called with, for one batch."""

    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    names: tuple[str, ...] = ()
    """Of the parameters that take `args`, where they are known."""

    def __len__(self) -> int:
        # The shortest, since an `EmbeddingBag` takes all words in one row, and an offset a text.
        return min((len(each) for each in self.tensors if each.ndim), default=0)

    @property
    def tensors(self) -> list[torch.Tensor]:
        return tensors_in((self.args, dict(self.kwargs)))

    @property
    def by_name(self) -> dict[str, Any]:
        return dict(zip(self.names, self.args, strict=False)) | dict(self.kwargs)

    def __getitem__(self, rows: slice) -> "Arguments":
        """A copy of these objects, or of all where the tensors do not have a row for each."""
        return self.map(lambda each: (each[rows] if self.by_rows else each).clone())

    @property
    def by_rows(self) -> bool:
        return len({each.shape[:1] for each in self.tensors}) == 1 and len(self) > 0

    def map(self, change: Callable[[torch.Tensor], torch.Tensor]) -> "Arguments":
        args, kwargs = tree_map_only(torch.Tensor, change, (self.args, dict(self.kwargs)))
        return replace(self, args=args, kwargs=kwargs)


def torch_network(
    model: torch.nn.Module,
    options: LoadOptions,
    example: Any,
    encode: Callable[[Any], Arguments] | None = None,
    **known: Any,
) -> Network:
    """`encode` turns a batch that is no array into arguments. `known` goes to `Network`."""
    model = unwrapped(model)
    if isinstance(model, torch.jit.ScriptModule):
        raise BadInput(
            f"{options.name}: TorchScript hides its layers; give the module it was made of"
        )
    if getattr(model, "num_classes", None) == 0:
        raise BadInput(f"{options.name}: it is no classifier, as its `num_classes` is 0")
    runner = _Runner(model, options)

    def arguments_of(batch: Any) -> Arguments:
        if isinstance(batch, Arguments):
            return batch
        # A copy, since the array may be the user's or read-only, and a model may work in place.
        return encode(batch) if encode else Arguments((torch.tensor(batch, device=runner.device),))

    with blamed_on(options.name, "it fails on its input"):
        recorder, outputs = runner.trace(first := arguments_of(example))
    names = [recorder.names.get(each) for each in outputs]
    if not any(names):
        raise BadInput(f"{options.name}: it returns no tensor that was computed from its input")
    graph = TorchGraph(recorder, list(filter(None, names)), model)
    tap = find_tap(graph, options.name, options.layer, options.at)
    config = getattr(model, "config", None)
    several = check_problem_type(getattr(config, "problem_type", None), options.name)
    if getattr(config, "num_labels", 0) > 1:  # A single output makes two classes.
        tap = replace(tap, described=tap.described.model_copy(update={"multilabel": several}))
    shape, place = recorder.shapes[tap.source], names.index(tap.output)
    if len(shape) < 2:
        raise BadInput(f"{options.name}: where the view is taken, it has no values for each object")
    keeping: Callable[[list[torch.Tensor]], Any]
    if tap.entered:
        keeping = partial(LayerInput, recorder.calls[tap.entered.tensor])
    else:
        layer = layer_named(dict(model.named_modules()), str(options.at), options.name)
        keeping = partial(_keep_output, layer)
    tapping = _Tapping(runner, keeping, place, tap.feature_axis(graph, shape))

    def forward(batch: Any) -> tuple[np.ndarray, np.ndarray]:
        values, output = tapping.run(arguments_of(batch))
        # Only heat maps need the positions, and they take one object at a time.
        if values.ndim > 2 and len(values) > 1 and not (values.is_cpu or known.get("batch_size")):
            values = values.flatten(1, -2).mean(1, dtype=torch.float32)
        return as_numpy(values), as_numpy(output)

    def tapped(batch: Any, *probing: Any) -> torch.Tensor:
        return tapping.run(arguments_of(batch), *probing)[0]

    interior = TorchInterior(graph, tap.source, recorder.turns, tapped)
    fed, output = runner.placed(first).tensors[0], outputs[place]
    # A head that was replaced leaves the names of the old one's classes behind.
    classes = own_classes(model)
    if classes and len(classes.names) * _objects_in(first, output) == output.numel():
        known["classes"] = classes
    return Network(
        options.name,
        known.pop("input_shape", tuple(fed.shape[1:])),
        as_numpy(fed[:0]).dtype,
        tap,
        forward,
        rounding=HALF if recorder.dtypes & _HALVES else runner.rounding,
        plain=lambda batch: as_numpy(runner.run(runner.placed(arguments_of(batch)))[place]),
        on_gpu=runner.device.type != "cpu",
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


def adopt(model: torch.nn.Module, options: LoadOptions) -> torch.nn.Module:
    """Move a model that we loaded to its device, where it will run without TensorFloat-32.

    That keeps three digits, so views would depend on the worker's GPU. For a model in memory it
    stays the user's choice.
    """
    _adopted.add(unwrapped(model))
    return model.to(chosen_device(options))


class _Runner:
    """Calls a module on its own device, in evaluation mode and without gradients."""

    def __init__(self, model: torch.nn.Module, options: LoadOptions) -> None:
        self._model = model
        state = list(chain(model.parameters(), model.buffers()))
        self.device = state[0].device if state else torch.device("cpu")
        self._dtype = next((t.dtype for t in state if t.is_floating_point()), torch.float32)
        self._autocast = options.precision == "bfloat16"
        self._lengths_on_cpu = False

    @property
    def rounding(self) -> float:
        """Of its float32 operations."""
        return FLOAT32 if self.device.type == "cpu" or self._model in _adopted else TENSORFLOAT32

    def placed(self, arguments: Arguments) -> Arguments:
        def place(value: Any) -> Any:
            if isinstance(value, PackedSequence):
                return value.to(self.device)
            if not isinstance(value, torch.Tensor):
                return value
            if value.is_floating_point():
                return value.to(self.device, self._dtype)
            return value if self._lengths_on_cpu and value.ndim == 1 else value.to(self.device)

        args, kwargs = tree_map(place, (arguments.args, dict(arguments.kwargs)), is_leaf=_is_packed)
        return replace(arguments, args=args, kwargs=kwargs)

    def trace(self, arguments: Arguments) -> tuple[Recorder, list[torch.Tensor]]:
        """Run the model and record its operations. This also finds out where it wants lengths."""
        recorder = Recorder((placed := self.placed(arguments)).tensors)
        try:
            return recorder, self.run(placed, recorder.watching(self._model))
        except RuntimeError as error:
            # `pack_padded_sequence` takes lengths only on the processor.
            if self._lengths_on_cpu or "cpu" not in str(error).lower():
                raise
        self._lengths_on_cpu = True
        return self.trace(arguments)

    def run(self, arguments: Arguments, *watching: Any) -> list[torch.Tensor]:
        """The tensors that the model returns, or only its `logits` if it names any so."""
        with ExitStack() as stack:
            stack.enter_context(evaluating(self._model))
            # Not inference mode: a tensor that the model kept from it could never be trained with.
            stack.enter_context(torch.no_grad())
            if self.device.type == "cuda" and self._model in _adopted:
                stack.enter_context(_without_tf32())
            if self._autocast:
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


@dataclass
class _Tapping:
    """Runs a model, and gives its tapped values as objects × positions × features."""

    runner: _Runner
    keeping: Callable[[list[torch.Tensor]], Any]
    """Gives a context in which a pass appends its tapped values to the list."""
    place: int
    """Of the answer among the model's outputs."""
    feature_axis: int
    steps_first: bool | None = None
    """Whether they come as steps × objects × features. None until a batch has shown that."""

    def run(self, arguments: Arguments, *probing: Any) -> tuple[torch.Tensor, torch.Tensor]:
        arguments, kept = self.runner.placed(arguments), list[torch.Tensor]()
        output = self.runner.run(arguments, *probing, self.keeping(kept))[self.place]
        values, count = kept[-1], _objects_in(arguments, output)
        if values.ndim == 3 and self.steps_first is None:
            if len(values) != values.shape[1]:
                self.steps_first = values.shape[1] == count
            elif count > 1 and len(fewer := arguments[:-1]) < len(arguments):
                with suppress(RuntimeError, AssertionError):  # An export may take only one size.
                    self.run(fewer)
        if self.steps_first:
            values = values.transpose(0, 1)
        else:
            values = values.movedim(self.feature_axis, -1)
        if len(values) != count:  # The model has folded positions into the batch.
            values = values.reshape(count, -1, values.shape[-1])
        return _without_padding(values, arguments), output


def _objects_in(arguments: Arguments, output: torch.Tensor) -> int:
    """A model that ends in `squeeze()` drops the axis of a lone object."""
    return 1 if not output.ndim or output.ndim == len(arguments) == 1 else len(output)


@contextmanager
def _without_tf32() -> Iterator[None]:
    """PyTorch has older switches too. It fails to read them unless they agree with the newer."""
    with ExitStack() as undo:
        for each in _TF32_SWITCHES:
            undo.callback(setattr, each, "fp32_precision", each.fp32_precision)
        with suppress(RuntimeError):
            if (before := torch.get_float32_matmul_precision()) != "highest":
                undo.callback(torch.set_float32_matmul_precision, before)
                torch.set_float32_matmul_precision("highest")
        with suppress(RuntimeError):
            undo.callback(
                setattr, torch.backends.cudnn, "allow_tf32", torch.backends.cudnn.allow_tf32
            )
            torch.backends.cudnn.allow_tf32 = False
        for each in _TF32_SWITCHES:
            each.fp32_precision = "ieee"
        yield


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
    saved = [(b, b.clone()) for b in model.buffers() if not torch.nn.parameter.is_lazy(b)]
    devices = sorted({each.device.index for each in model.parameters() if each.is_cuda})
    try:
        with torch.random.fork_rng(devices):
            yield
    finally:
        for buffer, before in saved:
            if buffer.layout == torch.strided and not torch.equal(buffer, before):
                buffer.data = before


def _keep_output(layer: torch.nn.Module, kept: list[torch.Tensor]) -> Any:
    def keep(module: Any, args: Any, output: Any) -> None:
        kept[:] = [_first_tensor(output).clone()]  # An in-place ReLU may yet overwrite it.

    return layer.register_forward_hook(keep)


def _is_packed(value: Any) -> bool:
    return isinstance(value, PackedSequence)


def _first_tensor(output: Any) -> torch.Tensor:
    """Packed sequences, whose tokens are interleaved, give the mean over each one's own."""
    first = tree_leaves(output, _is_packed)[0]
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


def as_numpy(tensor: torch.Tensor) -> np.ndarray:
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    return (tensor.float() if tensor.is_floating_point() else tensor).detach().cpu().numpy()
