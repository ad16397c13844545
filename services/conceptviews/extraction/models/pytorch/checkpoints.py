"""A checkpoint's weights, however a training script wrapped them. None of its code is run."""

import argparse
import pickle
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PosixPath
from typing import Any

import numpy as np
import torch

from conceptviews.extraction.models.network import LoadOptions, blamed_on
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import some_of

_NUMPY_SCALAR = np.float64().__reduce__()[0]
# Plain data that scripts keep beside the weights: their arguments, and a best accuracy.
_HARMLESS: list[Any] = [
    argparse.Namespace,
    PosixPath,
    np.dtype,
    _NUMPY_SCALAR,
    (_NUMPY_SCALAR, "numpy.core.multiarray.scalar"),
    *(type(np.dtype(kind)) for kind in ("f4", "f8", "i8")),
]
_AVERAGED = re.compile(r"(\b|_)(ema|swa)(\b|_)")


def load_checkpoint(
    model: torch.nn.Module, options: LoadOptions, preferred: tuple[str, ...] = ()
) -> torch.nn.Module:
    """The model with `options.weights`, and with as many classes as those have.

    Where the checkpoint holds several sets of weights, one under a `preferred` prefix is taken.
    """
    assert options.weights
    name = f"{options.weights.name} for {options.name}"
    with blamed_on(name, "this is no checkpoint of PyTorch"):
        saved = dict(tensors_of(read_checkpoint(options.weights, name)))
    own = model.state_dict()
    wanted = [key for key in own if not key.endswith("num_batches_tracked")]
    weights = _under_best_prefix(saved, wanted, preferred)
    parts = {key.partition(".")[0] for key in own}
    # A deeper model of the family holds all the shallower one's layers, and more.
    extra = [key for key in weights if key not in own and key.partition(".")[0] in parts]
    missing = [key for key in wanted if key not in weights]
    # A lazy layer takes its shape from the checkpoint.
    shaped = [key for key in wanted if key in weights and not torch.nn.parameter.is_lazy(own[key])]
    resized = [key for key in shaped if weights[key].shape != own[key].shape]
    classes = own[wanted[-1]].shape[:1] if wanted[-1] in shaped else None
    misfits = [key for key in resized if not _differs_in_classes(own[key], weights[key], classes)]
    for keys, fault in [(missing, "lacks"), (extra, "also has"), (misfits, "has other shapes for")]:
        if keys:
            raise BadInput(
                f"{name}: it is of another architecture: it {fault} {some_of(keys, 4)}. "
                "For a model that you have changed, build it in a package.module:function"
            )
    for key in resized:
        model.get_parameter(key).data = torch.empty(weights[key].shape)
    model.load_state_dict(own | {key: weights[key] for key in wanted})
    return model


def is_safetensors(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(9)[8:] == b"{"  # The length of a header, and then its JSON.


def read_checkpoint(file: Path, name: str) -> Any:
    if is_safetensors(file):
        from safetensors.torch import load_file

        return load_file(file)
    with file.open("rb") as opened:
        try:
            with torch.serialization.safe_globals(_HARMLESS):
                return torch.load(opened, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            found = re.search(r"GLOBAL (\S+)", str(error))
            cause = f"reading it would run {found[1]}" if found else "it is no file of tensors"
            raise BadInput(
                f"{name}: {cause}. Save the weights alone: torch.save(model.state_dict(), FILE)"
            ) from error


def tensors_of(saved: Any, above: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    """By dotted paths, so that a wrapping dict is just one more prefix."""
    for key, value in saved.items():
        if isinstance(value, Mapping):
            yield from tensors_of(value, f"{above}{key}.")
        elif isinstance(value, torch.Tensor):
            yield f"{above}{key}".replace("_orig_mod.", ""), value


def _under_best_prefix(
    saved: dict[str, torch.Tensor], wanted: list[str], preferred: tuple[str, ...]
) -> dict[str, torch.Tensor]:
    """Of equally full sets, a preferred one, or else the first that is no moving average."""
    prefixes = [key.removesuffix(wanted[0]) for key in saved if f".{key}".endswith(f".{wanted[0]}")]
    best = max(
        prefixes,
        key=lambda p: (
            sum(p + key in saved for key in wanted),
            p.startswith(preferred),
            not _AVERAGED.search(p),
        ),
        default="",
    )
    return {key.removeprefix(best): value for key, value in saved.items() if key.startswith(best)}


def _differs_in_classes(own: torch.Tensor, saved: torch.Tensor, classes: Any) -> bool:
    return own.shape[:1] == classes and own.shape[1:] == saved.shape[1:]
