"""Finding and loading a model, and running it on a shard or on the caller's own batches."""

import gc
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar

import numpy as np

from conceptviews.extraction.data.images import DecodedImages, Images
from conceptviews.extraction.data.workers import release_workers
from conceptviews.extraction.models.network import LoadOptions, Network, is_torch
from conceptviews.extraction.passes import Pass, first_objects, run_network
from conceptviews.extraction.results import ExtractionSummary
from conceptviews.extraction.steps.datasets import (
    array_shard,
    open_shard,
    pack_shards,
    read_array,
    stored_dataset,
)
from conceptviews.extraction.steps.names import model_name
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import FOR_KEY, Artifact
from conceptviews_shared.messages.sources import Batches, Resource, Upload, uploaded
from conceptviews_shared.messages.views import (
    ForErrors,
    ModelInput,
    NetworkInput,
    NotInKey,
    Shard,
    Tables,
)
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.published import PUBLISHERS, Published
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.artifacts import Stored
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.views.labels import OutputNames
from conceptviews_shared.views.mapped import write_npz

N = TypeVar("N", bound=NetworkInput)

# A process keeps the model that it used last, and the decoded images of one data set.
_loaded: dict[tuple[str, str], Network] = {}
_decoded: dict[str, DecodedImages] = {}


class ExtractedShard(Record):
    activations: Shard
    logits: Shard | None
    """Only where the view has no head."""
    appearance: Shard | None = None
    """Of image files: how each looks, the skipped ones too."""
    skipped: dict[int, str]
    """Why each of these places in the shard has no row."""
    head: Artifact
    """An `.npz` of `weights`, `bias`, `names` and `ids`, as far as the model has them."""
    described: ExtractionSummary


def skipped_in(shards: Sequence[ExtractedShard]) -> dict[int, str]:
    """Why each of these places in the whole data has no row."""
    starts = accumulate((s.activations.count + len(s.skipped) for s in shards), initial=0)
    pairs = zip(shards, starts, strict=False)
    return {start + at: cause for shard, start in pairs for at, cause in shard.skipped.items()}


async def networks_of(model: ModelInput) -> list[NetworkInput]:
    """The model alone, or a backbone and then the head that `train` put on it."""
    own = NetworkInput(**{name: getattr(model, name) for name in NetworkInput.model_fields})
    if isinstance(model.source, Upload) and (backbone := await backbone_of(model.source)):
        running = own.model_dump(include={"trust", "device", "precision"})
        fed = {"preprocessing": model.preprocessing.over(backbone.preprocessing)}
        return [
            await pinned(backbone.model_copy(update=running | fed)),
            own.model_copy(
                update={"preprocessing": Preprocessing(), "device": None, "precision": None}
            ),
        ]
    return [await pinned(own)]


async def pinned(model: N) -> N:
    """The model with the commit that the hub has for it now, if that is where it comes from."""
    source = model.source
    if not (isinstance(source, Published) and source.model.startswith(("hf:", "timm:"))):
        return model
    if model.weights:  # Then only the architecture is meant, which no time changes.
        return model.model_copy(update={"source": source.model_copy(update={"as_of": None})})
    return model.model_copy(update={"source": await pin_revision(source)})


@step("looking up the model")
def pin_revision(source: Published) -> Published:
    from conceptviews.extraction.models import hub

    return Published(model=hub.pinned(source.model))


@step("reading the model")
def backbone_of(file: Upload, context: StepContext) -> NetworkInput | None:
    """The model below this one, if the file is a head that `train` put on another model."""
    from conceptviews.extraction.models.sources import unpack_backbone

    path, unpacked = context.store.path(file.artifact), context.scratch / "backbone"
    if not (backbone := unpack_backbone(path, file.name, context.settings, unpacked)):
        return None
    source: Any = backbone.source
    if not isinstance(source, Published):
        artifact = context.store.put(unpacked.rename)
        source = Upload(name=source.filename, artifact=artifact, folder=source.folder)
    return NetworkInput(**dict(backbone) | {"source": source})


@step("extracting", version=6, framework=True)
def extract_shard(
    model: NetworkInput,
    shard: Shard,
    data_name: ForErrors,
    context: StepContext,
    shared_data: NotInKey = "",
) -> ExtractedShard:
    """`shared_data` is the digest of the data set, if the job runs other models on it too."""
    asked, threads = model.preprocessing, context.settings.threads
    with running([model], shard, context) as [network], open_shard(shard, context) as objects:
        # A GPU's decoders are processes, which could not add to the images that this one keeps.
        if isinstance(objects, Images) and not network.on_gpu:
            objects = _decoded_once(objects, shard, shared_data, context)
        done = run_network(network, objects, asked, data_name, threads, context.progress)
    return _stored(done, network, context)


@step("extracting", framework=True)
def extract_batches(
    models: list[NetworkInput],
    data: Batches,
    classes: Stored[OutputNames] | None,
    tables: Tables,
    context: StepContext,
) -> tuple[Artifact, Artifact]:
    """Run the first of the models, which may be a backbone.

    It gives a stored `ExtractedShard` and a stored `Dataset`, since only running lists the rows.
    """
    from conceptviews.extraction.models.pytorch.loading import made_by_function

    model, *on_top = models
    classes = classes or (kept_network(on_top[0], context).classes if on_top else None)
    if model.preprocessing != Preprocessing():
        raise BadInput("a Dataset prepares its own images; leave out `preprocessing`")
    batches, source, options = data.batches.value, _source(model), load_options(model, context)
    max_pixels = context.settings.max_pixels
    # Only the first batch can say what a module takes, so it is not made a network yet.
    if isinstance(source, Published) and not source.model.startswith(PUBLISHERS):
        source = made_by_function(options)[0]
    elif not is_torch(source):
        source = _load(source, None, options, context)
    with _preserved([model]):
        run = batches.prepare(model, source, _transform(model), options, tables.columns_of_data())
        done, listed, shown = run.extract(classes, batches.is_shown, max_pixels, context.progress)
    batches.check_rows(has_tables=bool(tables.labels or tables.metadata or tables.groups))
    shards = []
    if isinstance(shown, np.ndarray):
        shards = [array_shard(shown, context)]
    elif shown:
        shards = pack_shards(shown, listed, max_pixels, context)
    dataset = stored_dataset(shards, listed, context.store)
    return context.keep(_stored(done, run.network, context)), context.keep(dataset)


def _stored(done: Pass, network: Network, context: StepContext) -> ExtractedShard:
    head = network.class_view._asdict() if network.class_view else {}
    names = network.classes.model_dump(exclude_none=True) if network.classes else {}
    return ExtractedShard(
        activations=array_shard(done.activations, context),
        logits=None if done.logits is None else array_shard(done.logits, context),
        appearance=None if done.appearance is None else array_shard(done.appearance, context),
        skipped=done.skipped,
        head=context.store.put(partial(write_npz, arrays=head | names)),
        described=done.described,
    )


@contextmanager
def running(
    models: Sequence[NetworkInput], data: Shard | Batches, context: StepContext
) -> Iterator[list[Network]]:
    """The models as networks that take this data. One in memory is left as it was."""
    with _preserved(models):
        if isinstance(data, Shard):
            yield [kept_network(each, context, data) for each in models]
        else:
            on_top = [kept_network(each, context) for each in models[1:]]
            yield [data.batches.value.runs[models[0]].network, *on_top]


@contextmanager
def _preserved(models: Sequence[NetworkInput]) -> Iterator[None]:
    with ExitStack() as stack:
        for module in filter(is_torch, map(_source, models)):
            from conceptviews.extraction.models.pytorch.running import preserve_module_state

            stack.enter_context(preserve_module_state(module))
        yield


def kept_network(model: NetworkInput, context: StepContext, shard: Shard | None = None) -> Network:
    """The model, loaded unless it is the one that this process used last.

    A PyTorch module may not say what it takes, and is then fitted to the data in `shard`.
    """
    rows = read_array(shard, context) if shard and shard.kind == "array" else None
    fitted = "" if rows is None else f"{rows.dtype} {rows.shape[1:]}"
    if not (network := _loaded.get(key := (model.model_dump_json(context=FOR_KEY), fitted))):
        if _loaded:
            _loaded.clear()
            gc.collect()  # TensorFlow's graphs are cycles, and two models may not fit.
        options = load_options(model, context)
        if shard:
            with open_shard(shard, context) as objects:
                options = replace(options, example=first_objects(objects))
        if model.transform and model.preprocessing != Preprocessing():
            raise BadInput("give `transform` or `preprocessing`, since each replaces the other")
        network = _loaded[key] = _load(_source(model), _transform(model), options, context)
    return replace(network, name=name_in_errors(model))


def release_models() -> None:
    """Free what this process keeps between steps. A caller does so when its job has ended."""
    _loaded.clear()
    release_workers()
    while _decoded:
        _decoded.popitem()[1].close()


def _load(source: Any, transform: Any, options: LoadOptions, context: StepContext) -> Network:
    if is_torch(source):
        from conceptviews.extraction.models.pytorch.feeding import module_network

        if transform and isinstance(options.example, np.ndarray):
            raise BadInput("arrays are fed as they are; `transform` is for images and texts")
        return module_network(source, options, transform)
    if transform:
        raise BadInput("`transform` is for a PyTorch model in memory; use `preprocessing`")
    if isinstance(source, Published | Upload):
        from conceptviews.extraction.models.sources import load_file, load_published

        if isinstance(source, Published):
            return load_published(options)
        return load_file(context.store.path(source.artifact), options)
    from conceptviews.extraction.models.tensorflow.keras_models import keras_network

    return keras_network(source, options)


def load_options(model: NetworkInput, context: StepContext) -> LoadOptions:
    scratch, weights = Path(mkdtemp(dir=context.scratch)), None
    if model.weights:  # Under the user's name for it, which messages give.
        (scratch / "weights").mkdir()
        weights = scratch / "weights" / (uploaded(model.weights).filename.strip(".") or "weights")
        weights.symlink_to(context.store.path(uploaded(model.weights).artifact).resolve())
    options = model.model_dump(include={"layer", "trust", "at", "device", "precision"})
    name, size = name_in_errors(model), model.preprocessing.size
    return LoadOptions(name, scratch, context.settings, weights=weights, size=size, **options)


def name_in_errors(model: NetworkInput) -> str:
    source = _source(model)
    return source.model if isinstance(source, Published) else model_name(source)


def _source(model: NetworkInput) -> Any:
    return model.source.value if isinstance(model.source, Resource) else model.source


def _transform(model: NetworkInput) -> Any:
    return model.transform and model.transform.value


def _decoded_once(images: Images, shard: Shard, shared: str, context: StepContext) -> Images:
    for stale in _decoded.keys() - {shared}:
        _decoded.pop(stale).close()
    if not shared:
        return images
    if not _decoded:
        share = shutil.disk_usage(context.scratch).free // 4 // context.settings.processes
        room = min(context.settings.decoded_bytes, share)
        _decoded[shared] = DecodedImages(context.scratch, room)
    return _decoded[shared].through(images, shard.artifact.digest)
