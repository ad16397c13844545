"""A new head for PyTorch's files: checkpoints, folders of timm or Transformers, and `.pt2`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from conceptviews.extraction.models.pytorch.checkpoints import (
    is_safetensors,
    read_checkpoint,
    tensors_of,
)
from conceptviews.extraction.writing.head_change import HeadChange


def values_of(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().to("cpu", torch.float32).numpy()


def assign(tensors: Mapping[str, Any], changed: Mapping[str, np.ndarray]) -> None:
    with torch.no_grad():
        for name, values in changed.items():
            tensors[name].copy_(torch.from_numpy(values))


def change_checkpoints(files: list[Path], change: HeadChange) -> None:
    """A head's weights and its bias may lie in two shards. All else in a file stays as it is."""
    contents = {file: read_checkpoint(file, change.model) for file in files}
    # A folder may hold the same weights in two formats.
    tensors = {
        f"{file.name} {name}": (file, tensor)
        for file, content in contents.items()
        for name, tensor in tensors_of(content)
    }
    stored = {name: tensor for name, (_, tensor) in tensors.items()}
    assign(stored, changed := change.tensors(stored, values_of))
    for file in {tensors[name][0] for name in changed}:
        _save(contents[file], file)


def _save(content: Any, file: Path) -> None:
    """Beside the file, which the tensors may be mapped from."""
    draft = file.with_name(".draft")
    if is_safetensors(file):
        from safetensors import safe_open
        from safetensors.torch import save_file

        with safe_open(file, "pt") as old:
            save_file(content, draft, old.metadata())
    else:
        with draft.open("wb") as opened:
            torch.save(content, opened)
    draft.replace(file)


def change_export(file: Path, change: HeadChange) -> None:
    with file.open("rb") as opened:
        program = torch.export.load(opened)
    stored = {**program.state_dict, **program.constants}
    assign(stored, change.tensors(stored, values_of))
    with file.open("wb") as opened:
        torch.export.save(program, opened)


def save_state(module: torch.nn.Module, file: Path) -> None:
    with file.open("wb") as opened:
        torch.save({k: v.cpu().contiguous() for k, v in module.state_dict().items()}, opened)
