"""PyTorch models that are code: an exported `.pt2` file, or `package.module:function`."""

import pkgutil
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from conceptviews.extraction.models.network import Network, Request, blamed_on
from conceptviews_shared.errors import BadInput, require_extra
from conceptviews_shared.preprocessing import Preprocessing


def call_function(request: Request) -> Network:
    model, transform = made_by_function(request)
    from conceptviews.extraction.models.torch_feeding import loaded_network

    return loaded_network(model, request, transform)


def made_by_function(request: Request) -> tuple[Any, Any]:
    """The function takes no arguments, and returns a module, or a module and its transform."""
    request.refuse_untrusted("it names a function, as no file is called that")
    require_extra("hub", "torch", request.name)
    from conceptviews.extraction.models.checkpoints import load_checkpoint
    from conceptviews.extraction.models.torch_model import chosen_device, unwrapped

    if "" not in sys.path:
        sys.path.append("")  # The working folder, which a script would have on its path.
    with blamed_on(request.name, "the model cannot be loaded"):
        made = pkgutil.resolve_name(request.name)()
    model, transform = made if isinstance(made, tuple) else (made, None)
    if not hasattr(model, "named_modules"):
        raise BadInput(
            f"{request.name}: it returns a {type(model).__name__}, not a torch.nn.Module"
        )
    model = load_checkpoint(unwrapped(model), request) if request.weights else model
    return model.to(chosen_device(request)), transform


def is_export(file: Path) -> bool:
    if not (file.is_file() and zipfile.is_zipfile(file)):
        return False
    try:
        with zipfile.ZipFile(file) as archive:
            return any(name.endswith("/archive_format") for name in archive.namelist())
    except zipfile.BadZipFile:
        return False


def load_export(file: Path, request: Request) -> Network:
    request.refuse_untrusted("it is a .pt2 file, which holds pickles")
    require_extra("hub", "torch", request.name)
    import torch
    from torch.export.passes import move_to_device_pass

    from conceptviews.extraction.models.torch_model import chosen_device, torch_network

    with file.open("rb") as opened:
        program = move_to_device_pass(torch.export.load(opened), chosen_device(request))
    nodes = {node.name: node for node in program.graph.nodes}
    if len(inputs := program.graph_signature.user_inputs) != 1:
        raise BadInput(f"{request.name}: it has {len(inputs)} inputs, and data can feed only one")
    if any(map(_trains, nodes.values())):
        raise BadInput(f"{request.name}: it was exported in training mode; export model.eval()")
    value = nodes[inputs[0]].meta["val"]
    batch_size, *shape = (size if isinstance(size, int) else None for size in value.shape)
    example = program.example_inputs[0][0].cpu()
    return torch_network(
        # Only the unflattened program has the layers that `at` names.
        torch.export.unflatten(program) if request.at else program.module(),
        request,
        np.asarray(example.float() if example.is_floating_point() else example),
        input_shape=tuple(shape),
        batch_size=batch_size,
        preprocessing=Preprocessing(pixel_range=(0, 1)),
    )


def _trains(node: Any) -> bool:
    """Dropout and batch normalisation keep the mode that they were exported in."""
    arguments = getattr(getattr(node.target, "_schema", None), "arguments", ())
    given = dict(zip((each.name for each in arguments), node.args, strict=False))
    return bool(given.get("train") or given.get("training"))
