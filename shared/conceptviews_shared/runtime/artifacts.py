"""How the values that steps take and give are kept in the store, with one encoding for each type.

Views, arrays and bytes are files of their own formats. Everything else is JSON.
"""

import secrets
from collections.abc import Callable
from functools import cache, partial, reduce
from operator import or_
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import numpy as np
from pydantic import AfterValidator, TypeAdapter, ValidationInfo
from pydantic_core import to_json

from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.records import Record
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.storage.store import Store
from conceptviews_shared.views.symbolic import SymbolicView, open_symbolic, write_symbolic
from conceptviews_shared.views.view import View, open_view
from conceptviews_shared.views.view_file import write_view

T = TypeVar("T")
_STORED = "stored as JSON"
_HELD_BYTES = 2**29

Stored = Annotated[T, _STORED]
"""Marks a parameter that a plan passes as an artifact of JSON, and that the step gets parsed."""
Texts = Stored[list[str]]
"""The text of each row of a view."""


def _write_array(array: np.ndarray, path: Path) -> None:
    with path.open("wb") as file:
        np.save(file, array, allow_pickle=False)


_WRITERS: dict[type, Callable[[Any, Path], object]] = {
    View: write_view,
    SymbolicView: write_symbolic,
    np.ndarray: _write_array,
}
_READERS: dict[type, Callable[[Path], Any]] = {
    View: open_view,
    SymbolicView: open_symbolic,
    np.ndarray: np.load,
    bytes: Path.read_bytes,
    Path: Path,
}
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class TemporaryStore(FolderStore):
    """For steps in this process whose outputs nothing will reuse.

    It holds arrays and views in memory while it has room, under random names. Writing and hashing
    them would take longer than a small network does to make them.
    """

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.held: dict[Artifact, Any] = {}

    def hold(self, value: object) -> Artifact | None:
        rows = value.activations if isinstance(value, View) else value
        room = _HELD_BYTES - sum(each.size for each in self.held)
        if not isinstance(rows, np.ndarray) or rows.nbytes > room:
            return None
        self.held[artifact := Artifact(digest=secrets.token_hex(32), size=rows.nbytes)] = value
        return artifact

    def holds(self, artifact: Artifact) -> bool:
        return artifact in self.held or super().holds(artifact)


def held(artifact: Artifact, store: Store) -> Any:
    """The value, if the store holds it in memory, and otherwise None."""
    return store.held.get(artifact) if isinstance(store, TemporaryStore) else None


def keep(value: object, store: Store) -> Artifact:
    """Store a value. An artifact stands for itself."""
    if isinstance(value, Artifact):
        return value
    if isinstance(store, TemporaryStore) and (artifact := store.hold(value)):
        return artifact
    for kind, write in _WRITERS.items():
        if isinstance(value, kind):
            return store.put(partial(write, value))
    if isinstance(value, Record):
        return store.put_message(value)
    return store.put_bytes(value if isinstance(value, bytes) else to_json(value))


def load(artifact: Artifact, kind: Any, store: Store) -> Any:
    """The value of type `kind` that `keep` stored."""
    if kind is Artifact:
        return artifact
    if (value := held(artifact, store)) is not None:
        return value
    if kind in _READERS:
        return _READERS[kind](store.path(artifact))
    return _adapter(kind).validate_json(store.get_bytes(artifact))


def field_type(annotation: Any) -> Any:
    """The type that a parameter has in a message: an artifact in place of each stored value.

    Validating the message with a store as its context loads those values.
    """
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return reduce(or_, map(field_type, parts))
    if origin in (list, dict):
        return origin[*map(field_type, parts)]
    is_json = origin is Annotated and _STORED in parts
    if not (is_json or (isinstance(annotation, type) and annotation in _READERS)):
        return annotation

    def loaded(artifact: Artifact, info: ValidationInfo) -> Any:
        kind, store = parts[0] if is_json else annotation, info.context
        return load(artifact, kind, store) if store else artifact

    return Annotated[Artifact, AfterValidator(loaded)]
