"""Giving a model another head, and checking that the written model has it."""

import shutil
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from conceptviews.extraction.models.network import blamed_on
from conceptviews.extraction.steps.datasets import list_data, read_array
from conceptviews.extraction.steps.networks import (
    ExtractedShard,
    extract_shard,
    kept_network,
    load_options,
    name_in_errors,
    networks_of,
)
from conceptviews.extraction.writing.head_change import HeadChange, is_near
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.folders import list_folder, pack_folder
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.sources import BucketPrefix, Upload, uploaded
from conceptviews_shared.messages.views import ModelInput, NetworkInput, Shard, Tables
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.views.view import LinearHead

STEM = "repaired"


class WrittenModel(Record):
    files: dict[str, Artifact]
    """`repaired.SUFFIX`, or the files of the folder `repaired/`."""
    network: NetworkInput
    """The same, as an input of further steps."""


async def model_with_head(
    model: ModelInput, head: Artifact, data: Upload | BucketPrefix, tables: Tables
) -> tuple[dict[str, Artifact], Artifact]:
    """The files of a copy that has this head, and the head as that copy turns out to hold it.

    A head is an `.npz` of `weights` and `bias`.
    """
    *backbones, network = await networks_of(model)
    shard = (await list_data(data, tables)).shards[0]
    for backbone in backbones:
        shard = (await extract_shard(backbone, shard, data.name)).activations
    before = await extract_shard(network, shard, data.name)
    written = await write_head(network, shard, before.head, head)
    after = await extract_shard(written.network, shard, data.name)
    await check_head(before, after, head)
    return written.files, after.head


@step("writing the model", framework=True)
def write_head(
    network: NetworkInput, shard: Shard, old: Path, new: Path, context: StepContext
) -> WrittenModel:
    """`shard` is for a model that must be loaded first, and states no input."""
    from conceptviews.extraction.models import hub
    from conceptviews.extraction.writing.copies import change_folder, changed_copy, save_application

    source, name, path = network.source, name_in_errors(network), context.scratch / STEM
    change, role, suffix = HeadChange(_head(old), _head(new), name), "source", None
    with blamed_on(name, "its new head cannot be written"):
        if isinstance(source, Upload):
            options = load_options(network, context)
            path = changed_copy(context.store.path(source.artifact), change, options)
            suffix = None if source.folder else PurePosixPath(source.name).suffix
        elif name.startswith("hf:"):
            change_folder(shutil.copytree(hub.snapshot(name), path), change)
        elif name.startswith("keras:"):
            # A file does not say how its publisher feeds it.
            fed = network.preprocessing.over(kept_network(network, context).preprocessing)
            network, suffix = network.model_copy(update={"preprocessing": fed}), ".keras"
            save_application(change, path := path.with_suffix(suffix))
        else:
            role, suffix = "weights", _write_checkpoint(network, shard, change, path, context)
    files, written = _stored(path, suffix, context)
    return WrittenModel(files=files, network=network.model_copy(update={role: written}))


def _write_checkpoint(
    network: NetworkInput, shard: Shard, change: HeadChange, path: Path, context: StepContext
) -> str:
    """Write the user's checkpoint, or else the model's state dict, and return its suffix."""
    from conceptviews.extraction.writing.torch_files import change_checkpoints, save_state

    if weights := network.weights and uploaded(network.weights):
        shutil.copyfile(context.store.path(weights.artifact), path)
    else:
        save_state(kept_network(network, context, shard).module, path)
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


@step("checking the written model")
def check_head(
    before: ExtractedShard, after: ExtractedShard, wanted: Path, context: StepContext
) -> None:
    """Refuse a model that lacks the wanted head, or whose activations have changed."""
    has, new = (np.column_stack(_head(each)) for each in (context.store.path(after.head), wanted))
    if len(new) == 2:  # A sigmoid keeps only the difference.
        has, new = np.diff(has, axis=0), np.diff(new, axis=0)
    old_rows, new_rows = (read_array(each.activations, context) for each in (before, after))
    if not (is_near(has, new) and is_near(new_rows, old_rows)):
        raise BadInput(
            "the model's head cannot be changed alone, as it is computed from other weights, "
            "or shares them with another layer. Nothing was written"
        )


def _head(file: Path) -> LinearHead:
    with np.load(file) as arrays:
        return LinearHead(arrays["weights"], arrays["bias"])
