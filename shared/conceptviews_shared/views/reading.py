"""View files as users of any framework write them."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import is_archive, open_archive
from conceptviews_shared.files.npz import Npz
from conceptviews_shared.records import Notice
from conceptviews_shared.settings import Settings
from conceptviews_shared.views.building import (
    build_view,
    matrix_shape,
    with_features,
    with_metadata,
)
from conceptviews_shared.views.class_names import nearest
from conceptviews_shared.views.mapped import map_file
from conceptviews_shared.views.soundness import check_values
from conceptviews_shared.views.view import BLOCK_CELLS, View
from conceptviews_shared.views.view_file import FORMAT, unpacked

_LOADED_CELLS = 2**27
_PLAIN = ("format", "weights", "bias", "labels", "classes", "objects", "predictions", "threshold")
_ADDED = {"features": with_features, "metadata": with_metadata}
_KNOWN = ("name", "activations", "logits", "probabilities", "groups", *_PLAIN, *_ADDED)
_OURS = ("raw_scores", "group_name", "metadata_texts")


@contextmanager
def open_view_file(
    path: Path, name: str, settings: Settings, scratch: Path | None
) -> Iterator[Npz]:
    if not is_archive(path):
        raise BadInput(f"{name}: a view file is an .npz file, as np.savez writes it")
    with open_archive(path, name, settings, scratch) as archive:
        file = Npz(archive)
        if "format" in file and (version := file.texts("format")) not in [["1"], [str(FORMAT)]]:
            raise BadInput(
                f"{name}: it has format {' '.join(version)[:20]}, and this conceptviews reads "
                f"formats 1 to {FORMAT}: upgrade to read a newer one"
            )
        yield file


def stored_name(file: Npz) -> str | None:
    name = " ".join(file.texts("name")) if "name" in file else ""
    return name.strip()[:200] or None


def load_view(path: Path) -> tuple[View, list[Notice]]:
    if not path.is_file():
        raise BadInput(f"{path}: there is no such file")
    with open_view_file(path, str(path), Settings(), None) as file, ExitStack() as folders:
        scratch = None
        if "activations" in file and math.prod(file.require("activations").shape) > _LOADED_CELLS:
            # A copy, since the file may be saved over. A mapping outlives its file's name.
            scratch = Path(folders.enter_context(TemporaryDirectory()))
        view, notices = read_view(file, stored_name(file) or path.stem, scratch)
    check_values(view, str(path))
    return view, notices


def _activations(file: Npz, scratch: Path | None) -> np.ndarray:
    shape = matrix_shape(file.require("activations").shape, file.name)
    blocks = file.blocks("activations", rows := max(1, BLOCK_CELLS // shape[1]))
    if scratch:
        with (scratch / "activations").open("wb") as copy:
            copy.writelines(np.ascontiguousarray(block, np.float32).data for block in blocks)
        activations = map_file(scratch / "activations", np.float32, shape)
    else:
        activations = np.empty(shape, np.float32)
        for index, block in enumerate(blocks):
            activations[index * rows : (index + 1) * rows] = block.reshape(-1, shape[1])
    return activations


def read_view(file: Npz, name: str, scratch: Path | None) -> tuple[View, list[Notice]]:
    """The view, with its activations mapped from a file in `scratch` if there is one."""
    wanted = _PLAIN if "weights" in file else (*_PLAIN, "logits", "probabilities")
    arrays = {key: file.read(key) for key in wanted if key in file}
    if "activations" in file or not {"logits", "probabilities", "predictions"} & {*arrays}:
        arrays["activations"] = _activations(file, scratch)
    raw = arrays.pop("threshold", None) if "raw_scores" in file else None
    view, notices = build_view(arrays, name, file.name)
    if raw is not None:
        view = view.replace(threshold=float(raw), raw_scores=True)
    ignored = []
    for key in file:
        try:
            if key == "metadata" and "metadata_texts" in file:
                columns = unpacked(file.read(key), file.read("metadata_texts"))
                view = with_metadata(view, columns, file.name)
            elif key in _ADDED:
                view = _ADDED[key](view, file.read(key), file.name)
            elif key == "logits" and key not in wanted:
                _check_spare_logits(file.require(key).shape, view)
        except BadInput as error:  # Older files may hold anything under these names.
            cause = str(error).removeprefix(f"{file.name}: ")
            ignored.append(f"An array is ignored: {cause}.")
        if key not in _KNOWN + _OURS:
            hint = f" Is it meant to be {near!r}?" if (near := nearest(key, _KNOWN)) else ""
            ignored.append(f"The array {key[:100]!r} is no part of a view, and is ignored.{hint}")
    if "groups" in file:
        groups = file.read("groups")
        view = view.with_groups(groups if groups.ndim else file.texts("groups")[0])
    if "group_name" in file:
        view = view.replace(group_name=" ".join(file.texts("group_name")))
    return view, notices + [Notice(code="ignored_array", message=text) for text in ignored[:20]]


def _check_spare_logits(shape: tuple[int, ...], view: View) -> None:
    """Beside a head they are never read, but others than the head's point to a mix-up."""
    objects, classes = len(view), len(view.classes)
    if shape != (objects, classes) and not (classes == 2 and shape in [(objects,), (objects, 1)]):
        raise BadInput(f"'logits' has shape {shape}, not {objects} × {classes}")
