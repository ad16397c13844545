"""The one model that a worker keeps loaded."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from conceptviews.extraction.job.messages import PinRevision
from conceptviews.extraction.job.shards import open_images, read_array, read_texts
from conceptviews.extraction.models import hub
from conceptviews.extraction.models.network import LoadOptions, Network
from conceptviews.extraction.models.sources import load_file, load_published
from conceptviews.extraction.passes import Objects, first_objects
from conceptviews_shared.messages.base import FOR_KEY
from conceptviews_shared.messages.sources import uploaded
from conceptviews_shared.messages.views import NetworkInput, Shard
from conceptviews_shared.published import Published
from conceptviews_shared.runtime.steps import StepContext

_loaded: dict[tuple[str, str], Network] = {}


def pin_revision(step: PinRevision, context: StepContext) -> Published:
    return Published(model=hub.pinned(step.source.model))


def kept_network(model: NetworkInput, context: StepContext, shard: Shard | None = None) -> Network:
    """The model, loaded unless it is the one that this process used last.

    A PyTorch module may not say what it takes, and is then fitted to the data in `shard`.
    """
    source = model.source
    name = source.model if isinstance(source, Published) else uploaded(source).name
    rows = read_array(shard, context) if shard and shard.kind == "array" else None
    fitted = "" if rows is None else f"{rows.dtype} {rows.shape[1:]}"
    if (key := (model.model_dump_json(context=FOR_KEY), fitted)) not in _loaded:
        if _loaded:
            _loaded.clear()
            gc.collect()  # TensorFlow's graphs are cycles, and two models may not fit.
        with TemporaryDirectory(dir=context.scratch) as scratch:
            request = _request(name, model, Path(scratch), context)
            if shard:
                with shard_objects(shard, context) as objects:
                    request = replace(request, example=first_objects(objects))
            if isinstance(source, Published):
                _loaded[key] = load_published(request)
            else:
                _loaded[key] = load_file(context.store.path(uploaded(source).artifact), request)
    return replace(_loaded[key], name=name)


@contextmanager
def shard_objects(shard: Shard, context: StepContext) -> Iterator[Objects]:
    if shard.kind in ("array", "texts"):
        yield read_array(shard, context) if shard.kind == "array" else read_texts(shard, context)
    else:
        with open_images(shard, context) as read:
            yield read, shard.count


def _request(name: str, model: NetworkInput, scratch: Path, context: StepContext) -> LoadOptions:
    weights = None
    if model.weights:  # Under the user's name for it, which messages give.
        (scratch / "weights").mkdir()
        weights = scratch / "weights" / (uploaded(model.weights).filename.strip(".") or "weights")
        weights.symlink_to(context.store.path(uploaded(model.weights).artifact).resolve())
    options = model.model_dump(include={"layer", "trust", "at", "device", "precision"})
    size = model.preprocessing.size
    return LoadOptions(name, scratch, context.settings, weights=weights, size=size, **options)
