"""Refusing Keras files that could run code or touch files, before Keras sees them.

Keras's own safe mode still builds any of its classes, and some of those open a path.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from conceptviews.extraction.models.network import Request
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import MAX_RATIO, RATIO_APPLIES_FROM_BYTES

_NUMERIC_MODULES = re.compile(
    r"keras|keras\.(src\.)?(activations|applications|backend|constraints|dtype_policies|engine"
    r"|initializers|layers|legacy\.layers|losses|metrics|models|ops|optimizers|regularizers)(\.\w+)*"
    r"|keras_hub\.src\.(layers\.modeling|models)\.[\w.]+"
)
# Classes in those modules that hold code, or take the path of a vocabulary or of another model.
_UNSAFE_CLASSES = re.compile(
    r"lambda|TFSM|Torch|Jax|Flax|SKLearn|Lookup|Vectorization|FeatureSpace|Tokenizer|Preprocessor"
    r"|__typespec__|\.",
    re.IGNORECASE,
)
_FUNCTION_MODULES = re.compile(r"builtins|keras\.(src\.)?(activations|losses|metrics)(\.\w+)*")


def check_config(config: Any, request: Request) -> None:
    for entry in _entries(config):
        kind, module = str(entry["class_name"]), entry.get("module")
        if kind == "function":
            function = str(entry.get("config"))
            if not (_FUNCTION_MODULES.fullmatch(str(module)) and function.isidentifier()):
                request.refuse_untrusted(f"it calls the function {module}.{function}")
        elif _UNSAFE_CLASSES.search(f"{kind} {entry.get('registered_name')}"):
            request.refuse_untrusted(f"it has a {kind} layer")
        elif module is not None and not _NUMERIC_MODULES.fullmatch(str(module)):
            _refuse_custom(f"{module}.{kind}", request)
        elif module is None and "module" in entry:
            _refuse_custom(kind, request)


def _refuse_custom(kind: str, request: Request) -> None:
    if not request.trust:
        raise BadInput(
            f"{request.name}: it needs the code of {kind}, which is no stock Keras layer. "
            "Write a SavedModel with model.export(FOLDER), and analyse that"
        )


def _entries(config: Any) -> Iterator[dict[str, Any]]:
    """Every serialised object, at any depth."""
    waiting = [config]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            if "class_name" in value:
                yield value
            waiting += reversed(value.values())
        elif isinstance(value, list):
            waiting += reversed(value)


def check_hdf5(path: Path, request: Request) -> None:
    """HDF5 has three ways to keep data in another file, and may declare more than it holds."""
    links: list[tuple[str, Any]] = []
    declared_bytes = 0
    with h5py.File(path, "r") as file:
        file.visititems_links(lambda name, link: links.append((name, link)))
        # Links first, since opening an item follows them.
        for name, link in links:
            if not isinstance(link, h5py.HardLink):
                request.refuse_untrusted(f"its entry {name} is a link")
        for name, _ in links:
            if isinstance(item := file[name], h5py.Dataset):
                if item.external or item.is_virtual:
                    request.refuse_untrusted(f"its entry {name} is kept in another file")
                declared_bytes += (item.size or 0) * item.dtype.itemsize
    if declared_bytes > max(RATIO_APPLIES_FROM_BYTES, MAX_RATIO * path.stat().st_size):
        raise BadInput(f"{request.name}: its weights unpack to over {MAX_RATIO} times its size")
