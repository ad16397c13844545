"""A new head for a model's file or folder, which is a copy and is changed in place.

Only the head's tensors are written, so configs, optimisers and the author's own layers stay as they
are. The file has been through `load_file`, whose checks of untrusted content it relies on.
"""

import shutil
from pathlib import Path
from typing import Any

import h5py

from conceptviews.extraction.models import (
    hugging_face,
    keras_archive,
    keras_hdf5,
    onnx_file,
    saved_model,
    torch_programs,
)
from conceptviews.extraction.models.network import Request
from conceptviews.extraction.models.sources import unpacked
from conceptviews.extraction.writing.head_change import HeadChange
from conceptviews.extraction.writing.live import copy_with_head
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import is_archive


def changed_copy(file: Path, change: HeadChange, request: Request) -> Path:
    """A file, or a folder if the model is an archive. Either lies in `request.scratch`."""
    if torch_programs.is_export(file):
        from conceptviews.extraction.writing.torch_files import change_export

        change_export(path := shutil.copyfile(file, request.scratch / "copy"), change)
        return path
    if is_archive(file):
        path = unpacked(file, request)
    else:
        path = shutil.copyfile(file, request.scratch / "copy")
    writers = {
        keras_archive: lambda: _change_hdf5(path / keras_archive.WEIGHTS, change),
        keras_hdf5: lambda: _change_hdf5(path, change),
        saved_model: lambda: _change_saved_model(path, change),
        hugging_face: lambda: change_folder(path, change),
        onnx_file: lambda: _change_onnx(path, change, request),
    }
    next(write for source, write in writers.items() if source.recognises(path))()
    return path


def change_folder(folder: Path, change: HeadChange) -> None:
    from conceptviews.extraction.writing.torch_files import change_checkpoints

    change_checkpoints(hugging_face.weight_files(folder), change)


def save_application(change: HeadChange, file: Path) -> None:
    """`change.model` is a `keras:NAME`."""
    from conceptviews.extraction.models.applications import architecture

    model = architecture(change.model.removeprefix("keras:"))(weights="imagenet")
    copy_with_head(model, change.old, change.new).save(file)


def _change_hdf5(path: Path, change: HeadChange) -> None:
    if not path.is_file():
        raise BadInput(f"{change.model}: its weights are not in {path.name}; save it anew")
    tensors = {}

    def note(name: str, item: Any) -> None:
        # A trusted file may keep values in other files, which are the user's own and no copies.
        inside = isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual)
        if inside and item.dtype.kind == "f":
            tensors[name] = item

    with h5py.File(path, "r+") as file:
        file.visititems(note)
        for name, values in change.tensors(tensors).items():
            tensors[name][...] = values


def _change_saved_model(folder: Path, change: HeadChange) -> None:
    import tensorflow as tf

    reader = tf.train.load_checkpoint(prefix := str(folder / "variables" / "variables"))
    types = dict(sorted(reader.get_variable_to_dtype_map().items()))
    stored = {name: reader.get_tensor(name) for name in types}
    stored |= change.tensors({name: stored[name] for name in types if types[name].is_floating})
    tensors = [tf.constant(stored[name], dtype) for name, dtype in types.items()]
    shutil.rmtree(folder / "variables")
    # The operation behind `tf.train.Checkpoint`, which would want the model's Python objects.
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=list(types), shape_and_slices=[""] * len(types), tensors=tensors
    )


def _change_onnx(path: Path, change: HeadChange, request: Request) -> None:
    """Weights that lay beside the file go into it."""
    import onnx

    from conceptviews.extraction.models.onnx_graph import read_onnx

    file = next(path.glob("*.onnx")) if path.is_dir() else path
    beside = onnx_file.weights_beside(file)
    model = read_onnx(file, path if path.is_dir() else None, request)
    constants = (
        (node.output[0], each.t)
        for node in model.graph.node
        for each in node.attribute
        if node.op_type == "Constant" and each.name == "value"
    )
    tensors = {each.name: each for each in model.graph.initializer} | dict(constants)
    arrays = {name: onnx.numpy_helper.to_array(each) for name, each in tensors.items()}
    floats = {name: array for name, array in arrays.items() if array.dtype.kind == "f"}
    for name, values in change.tensors(floats).items():
        stored = values.astype(arrays[name].dtype)
        tensors[name].CopyFrom(onnx.numpy_helper.from_array(stored, tensors[name].name))
    file.write_bytes(model.SerializeToString())
    for each in beside:
        each.unlink()
