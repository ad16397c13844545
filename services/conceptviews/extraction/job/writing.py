"""The steps that give a model another head, and check that it has it."""

import shutil
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from conceptviews.extraction.job.messages import CheckHead, WriteHead, WrittenModel
from conceptviews.extraction.job.networks import kept_network
from conceptviews.extraction.job.shards import read_array
from conceptviews.extraction.models import hub
from conceptviews.extraction.models.network import LoadOptions, blamed_on
from conceptviews.extraction.writing.copies import (
    change_folder,
    changed_copy,
    save_application,
)
from conceptviews.extraction.writing.head_change import HeadChange, is_near
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.folders import list_folder, pack_folder
from conceptviews_shared.messages.base import Artifact, Checked
from conceptviews_shared.messages.sources import Upload, uploaded
from conceptviews_shared.published import Published
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.views.view import LinearHead

STEM = "repaired"


def write_head(step: WriteHead, context: StepContext) -> WrittenModel:
    network, source, path = step.network, step.network.source, context.scratch / STEM
    name = source.model if isinstance(source, Published) else uploaded(source).name
    change = HeadChange(_head(step.old, context), _head(step.new, context), name)
    role, suffix = "source", None
    with blamed_on(name, "its new head cannot be written"):
        if isinstance(source, Upload):
            request = LoadOptions(name, context.scratch, context.settings, trust=network.trust)
            path = changed_copy(context.store.path(source.artifact), change, request)
            suffix = None if source.folder else PurePosixPath(source.name).suffix
        elif name.startswith("hf:"):
            change_folder(shutil.copytree(hub.snapshot(name), path), change)
        elif name.startswith("keras:"):
            # A file does not say how its publisher feeds it.
            fed = network.preprocessing.over(kept_network(network, context).preprocessing)
            network, suffix = network.model_copy(update={"preprocessing": fed}), ".keras"
            save_application(change, path := path.with_suffix(suffix))
        else:
            role, suffix = "weights", _write_checkpoint(step, change, path, context)
    files, written = _stored(path, suffix, context)
    return WrittenModel(files=files, network=network.model_copy(update={role: written}))


def _write_checkpoint(step: WriteHead, change: HeadChange, path: Path, context: StepContext) -> str:
    """The user's own, or else a state dict of the model's own weights. Gives its suffix."""
    from conceptviews.extraction.writing.torch_files import change_checkpoints, save_state

    if weights := step.network.weights and uploaded(step.network.weights):
        shutil.copyfile(context.store.path(weights.artifact), path)
    else:
        save_state(kept_network(step.network, context, step.shard).module, path)
    change_checkpoints([path], change)
    return PurePosixPath(weights.name).suffix if weights else ".pt"


def _stored(
    path: Path, suffix: str | None, context: StepContext
) -> tuple[dict[str, Artifact], Upload]:
    """The user's files, and the model as an input of further steps. A folder's suffix is None."""
    store, limit = context.store, context.settings.max_entries
    name = STEM + (suffix if suffix and suffix[1:].isalnum() else "")
    if path.is_dir() and suffix is not None and suffix.lower() == ".onnx":
        path = next(path.glob("*.onnx"))  # It was packed only to bring its weights along.
    if path.is_file() and suffix is not None:
        return {name: (file := store.put_file(path))}, Upload(name=name, artifact=file)
    # A folder that held only the model's file was opened down to that.
    folder = path if path.is_dir() else path.parent
    packed = store.put(partial(pack_folder, folder, max_entries=limit))
    if suffix is not None:
        return {name: packed}, Upload(name=name, artifact=packed)
    inside = {f"{name}/{key}": file for key, file in list_folder(folder, limit).items()}
    files = {key: store.put_file(file) for key, file in inside.items() if file.is_file()}
    return files, Upload(name=name, artifact=packed, folder=True)


def check_head(step: CheckHead, context: StepContext) -> Checked:
    has, wanted = (np.column_stack(_head(e, context)) for e in (step.after.head, step.wanted))
    if len(wanted) == 2:  # A sigmoid keeps only the difference.
        has, wanted = np.diff(has, axis=0), np.diff(wanted, axis=0)
    before, after = (read_array(each.activations, context) for each in (step.before, step.after))
    if not (is_near(has, wanted) and is_near(after, before)):
        raise BadInput(
            "the model's head cannot be changed alone, as it is computed from other weights, "
            "or shares them with another layer. Nothing was written"
        )
    return Checked()


def _head(stored: Artifact, context: StepContext) -> LinearHead:
    with np.load(context.store.path(stored)) as arrays:
        return LinearHead(arrays["weights"], arrays["bias"])
