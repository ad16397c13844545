"""From a view file, or a model and its data, to a stored view."""

from collections.abc import Sequence
from typing import TypeVar

from conceptviews.extraction.job.messages import (
    AssembleView,
    CheckHead,
    DecodeImages,
    DrawHeatMaps,
    DrawThumbnails,
    ExtractShard,
    FindBackbone,
    ImportView,
    JoinTables,
    PinRevision,
    ReadClassNames,
    ReadViewName,
    ShardData,
    SuggestPixelRange,
    WriteHead,
)
from conceptviews.extraction.job.names import name_models
from conceptviews.extraction.results import ExtractionSummary
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.messages.sources import BucketPrefix, DataSource, Upload, staged, uploaded
from conceptviews_shared.messages.views import (
    Dataset,
    Extracted,
    ModelInput,
    NetworkInput,
    Shard,
    Tables,
)
from conceptviews_shared.published import Published
from conceptviews_shared.runtime.analyses import Case, analysis
from conceptviews_shared.runtime.legacy import plan
from conceptviews_shared.runtime.plan import about, each, together

_NO_TABLES = Tables()
N = TypeVar("N", bound=NetworkInput)


async def stored_name(file: Upload) -> str | None:
    return (await plan.run(ReadViewName(file=file))).name


async def named_inputs(
    inputs: Sequence[ModelInput | Upload], files_if_equal: bool = False
) -> dict[str, ModelInput | Upload]:
    """Models and view files, by the name that each goes by.

    With `files_if_equal`, inputs that all have one name go by their files' names.
    """

    async def given(one: ModelInput | Upload) -> str | None:
        return await about(one.filename, stored_name(one)) if isinstance(one, Upload) else one.name

    sources = [one if isinstance(one, Upload) else one.weights or one.source for one in inputs]
    names = await each(map(given, inputs))
    if files_if_equal and len(set(names)) == 1:
        names = [None] * len(inputs)
    return dict(zip(name_models(sources, names), inputs, strict=True))


async def view_of(
    source: ModelInput | Upload,
    name: str,
    data: DataSource | None,
    tables: Tables = _NO_TABLES,
    data_is_for_models: bool = False,
) -> Extracted:
    """`tables` may be a job that extends `Tables`."""
    if not isinstance(source, Upload):
        return await extract_view(source, name, staged(data), tables)
    dataset = data and await plan.stored(_listing(staged(data), tables))
    step = ImportView(
        file=source,
        name=name,
        tables=tables.tables(),
        dataset=dataset,
        data_name=staged(data).name if data else "",
        data_is_for_models=data_is_for_models,
    )
    return await plan.run(step)


async def backbone_of(file: Upload) -> NetworkInput | None:
    return (await plan.run(FindBackbone(file=file))).backbone


async def stored_data(data: Upload | BucketPrefix, tables: Tables = _NO_TABLES) -> Artifact:
    dataset = await plan.stored(_listing(data, tables))
    if not (tables.labels or tables.metadata):
        return dataset
    return await plan.stored(
        JoinTables(dataset=dataset, tables=tables.tables(), data_name=data.name)
    )


async def list_data(data: Upload | BucketPrefix, tables: Tables = _NO_TABLES) -> Dataset:
    return await plan.run(_listing(data, tables))


def _listing(data: Upload | BucketPrefix, tables: Tables) -> ShardData:
    return ShardData(data=data, columns=tables.columns_of_data())


async def extract_view(
    model: ModelInput,
    name: str,
    data: Upload | BucketPrefix,
    tables: Tables = _NO_TABLES,
) -> Extracted:
    """One step a shard. A shard's key knows nothing of the job's other models, or of names."""
    networks, class_names, dataset = await together(
        _networks(model), _class_names(model), stored_data(data, tables)
    )
    shards = (await list_data(data, tables)).shards
    shared = dataset.digest if len(getattr(tables, "models", ())) > 1 else ""
    by_shard = await each(_extract(networks, shard, data.name, shared) for shard in shards)
    stored = await plan.run(
        AssembleView(
            name=name,
            dataset=dataset,
            stages=by_shard,
            class_names=class_names,
            data_name=data.name,
            classes_name=uploaded(model.classes).name if model.classes else name,
        )
    )
    summary = stored.summary
    if stored.collapsed and stored.has_pictures:
        summary = await plan.stored(
            SuggestPixelRange(networks=networks, dataset=dataset, extracted=stored)
        )
    return stored.model_copy(update={"summary": summary, "networks": networks})


async def pinned(model: N) -> N:
    """With the commit that the hub has for it now, if that is where it comes from."""
    source = model.source
    if not (isinstance(source, Published) and source.model.startswith(("hf:", "timm:"))):
        return model
    if model.weights:  # Then only the architecture is meant, which no time changes.
        return model.model_copy(update={"source": source.model_copy(update={"as_of": None})})
    return model.model_copy(update={"source": await plan.run(PinRevision(source=source))})


async def _networks(model: ModelInput) -> list[NetworkInput]:
    """The model alone, or a backbone and then the head that takes its activations."""
    own = NetworkInput(**{field: getattr(model, field) for field in NetworkInput.model_fields})
    if isinstance(model.source, Upload) and (backbone := await backbone_of(model.source)):
        running = own.model_dump(include={"trust", "device", "precision"})
        fed = {"preprocessing": model.preprocessing.over(backbone.preprocessing)}
        return [
            await pinned(backbone.model_copy(update=running | fed)),
            NetworkInput(
                **{key: getattr(own, key) for key in ("source", "layer", "at", "trust", "weights")}
            ),
        ]
    return [await pinned(own)]


async def _class_names(model: ModelInput) -> Artifact | None:
    if model.classes is None:
        return None
    return await plan.stored(ReadClassNames(file=uploaded(model.classes)))


async def _extract(
    networks: list[NetworkInput], shard: Shard, data_name: str, shared_data: str
) -> list[Artifact]:
    stages = []
    for network in networks:
        step = ExtractShard(
            network=network, shard=shard, data_name=data_name, shared_data=shared_data
        )
        stages.append(await plan.stored(step))
        if network is not networks[-1]:
            shard = (await plan.run(step)).activations
    return stages


async def model_with_head(
    model: ModelInput, head: Artifact, data: Upload | BucketPrefix, tables: Tables
) -> tuple[dict[str, Artifact], Artifact]:
    """The files of a copy that has this head, and the head as that copy turns out to hold it."""
    *backbones, network = await _networks(model)
    shard = (await list_data(data, tables)).shards[0]

    def run(network: NetworkInput, shard: Shard) -> ExtractShard:
        return ExtractShard(network=network, shard=shard, data_name=data.name)

    for backbone in backbones:
        shard = (await plan.run(run(backbone, shard))).activations
    before = await plan.run(run(network, shard))
    written = await plan.run(WriteHead(network=network, shard=shard, old=before.head, new=head))
    after = await plan.run(run(written.network, shard))
    await plan.run(CheckHead(before=before, after=after, wanted=head))
    return written.files, after.head


async def decode_images(data: Upload | BucketPrefix, size: int) -> Artifact:
    """The readable images as a model with a square input gets them: see `Pixels`."""
    dataset = await plan.stored(ShardData(data=data))
    return (await plan.run(DecodeImages(dataset=dataset, size=size, data_name=data.name))).file


async def thumbnails(
    extracted: Extracted, wanted: list[Artifact], budget_bytes: int
) -> Artifact | None:
    """A stored `Thumbnails` of stored `ObjectList`s, or None where objects cannot be shown."""
    if extracted.dataset is None:
        return None
    step = DrawThumbnails(
        dataset=extracted.dataset,
        view=extracted.view,
        summary=extracted.summary,
        texts=extracted.texts,
        wanted=wanted,
        budget_bytes=budget_bytes,
    )
    drawn = await plan.run(step)
    return await plan.stored(step) if drawn.images or drawn.texts else None


async def heat_maps(extracted: Extracted, wanted: list[Artifact], objects: int) -> Artifact | None:
    """The stored `HeatMaps` for stored `ObjectList`s, or None where the job has no model to run."""
    if not (extracted.networks and extracted.dataset and objects):
        return None
    step = DrawHeatMaps(
        networks=extracted.networks,
        dataset=extracted.dataset,
        view=extracted.view,
        summary=extracted.summary,
        texts=extracted.texts,
        wanted=wanted,
        objects=objects,
    )
    return await plan.stored(step)


@analysis("the view", ExtractionSummary, page="view")
async def view(case: Case) -> Part:
    return Part(summary=case.extracted.summary, files={"view.npz": case.view})
