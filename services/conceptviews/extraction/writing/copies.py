"""A copy of a model with another head, in memory or as files.

Only the head's tensors are written, so configs, optimisers and the author's own layers stay as they
are. A file has been through `load_file`, whose checks of untrusted content this relies on.
"""

import copy
import re
import shutil
import sys
from numbers import Number
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from conceptviews.extraction.models import hugging_face, onnx_file
from conceptviews.extraction.models.network import LoadOptions, blamed_on, is_torch
from conceptviews.extraction.models.sources import is_export, unpacked
from conceptviews.extraction.models.tensorflow import files
from conceptviews.extraction.writing.head_change import HeadChange
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import is_archive
from conceptviews_shared.views.view import LinearHead

# Weight and spectral normalisation compute a layer's weights from these, and undo a new length.
_NORMALISED = re.compile(r"parametrizations\.|weight_(v|orig)$")


def copy_with_head(model: Any, old: LinearHead, new: LinearHead) -> Any:
    change = HeadChange(old, new, type(model).__name__)
    if is_torch(model):
        from conceptviews.extraction.writing.torch_files import assign, values_of

        changed = change.tensors(model.state_dict(), values_of)
        _refuse_indirect(model, list(changed), change)
        assign((repaired := copy.deepcopy(model)).state_dict(), changed)
        return repaired
    if not hasattr(model, "get_weights"):
        raise BadInput(
            f"{change.model}: this is no model of PyTorch or Keras. For a model's file, run "
            "`conceptviews repair --model`"
        )
    # Paths need not be unique, and a copy may get others.
    names = [f"{getattr(each, 'path', each.name)} {at}" for at, each in enumerate(model.weights)]
    weights = dict(zip(names, model.get_weights(), strict=True))
    repaired = _keras_copy(model, change.model)
    repaired.set_weights(list((weights | change.tensors(weights)).values()))
    return repaired


def _keras_copy(model: Any, name: str) -> Any:
    """Keras copies a model by saving it, and must be told of the user's own classes to load it."""
    keras = sys.modules["keras" if hasattr(model, "stateless_call") else "tf_keras"]
    kinds = {type(layer).__name__: type(layer) for layer in model._flatten_layers()}
    remedy = "Register its own classes and functions with `register_keras_serializable`"
    with blamed_on(name, "Keras cannot copy it", remedy), keras.utils.custom_object_scope(kinds):
        made = copy.deepcopy(model)
        # Saving leaves out what was set on a layer after it had been made.
        for old, new in zip(model._flatten_layers(), made._flatten_layers(), strict=True):
            plain = {k: v for k, v in vars(old).items() if isinstance(v, Number | str | np.ndarray)}
            vars(new).update({key: value for key, value in plain.items() if key[0] != "_"})
    return made


def _refuse_indirect(model: Any, names: list[str], change: HeadChange) -> None:
    if normalised := next(filter(_NORMALISED.search, names), None):
        raise BadInput(f"{change.model}: its head is computed from {normalised}; remove that first")
    layers = {model.get_submodule(name.rpartition(".")[0]) for name in names}
    if len(layers) > 1:
        raise BadInput(
            f"{change.model}: its head shares its weights with another layer ({', '.join(names)})"
        )


def changed_copy(file: Path, change: HeadChange, options: LoadOptions) -> Path:
    """A file, or a folder if the model is an archive. Either lies in `options.scratch`."""
    if is_export(file):
        from conceptviews.extraction.writing.torch_files import change_export

        change_export(path := shutil.copyfile(file, options.scratch / "copy"), change)
        return path
    if is_archive(file):
        path = unpacked(file, options)
    else:
        path = shutil.copyfile(file, options.scratch / "copy")
    writers = {
        files.is_keras_folder: lambda: _change_hdf5(path / files.KERAS_WEIGHTS, change),
        files.is_hdf5: lambda: _change_hdf5(path, change),
        files.is_saved_model: lambda: _change_saved_model(path, change),
        hugging_face.recognises: lambda: change_folder(path, change),
        onnx_file.recognises: lambda: _change_onnx(path, change, options),
    }
    next(write for recognises, write in writers.items() if recognises(path))()
    return path


def change_folder(folder: Path, change: HeadChange) -> None:
    from conceptviews.extraction.writing.torch_files import change_checkpoints

    change_checkpoints(hugging_face.weight_files(folder), change)


def save_application(change: HeadChange, file: Path) -> None:
    """`change.model` is a `keras:NAME`."""
    from conceptviews.extraction.models.tensorflow.keras_models import architecture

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


def _change_onnx(path: Path, change: HeadChange, options: LoadOptions) -> None:
    """Weights that lay beside the file go into it."""
    import onnx

    from conceptviews.extraction.models.onnx_graph import read_onnx

    file = next(path.glob("*.onnx")) if path.is_dir() else path
    beside = onnx_file.weights_beside(file)
    model = read_onnx(file, path if path.is_dir() else None, options)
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
