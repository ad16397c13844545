"""From a view file, or a model and its data, to a stored view."""

from dataclasses import dataclass

from conceptviews.coordinator.plan import Plan, each, together
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.extraction import (
    AssembleView,
    Dataset,
    DecodeImages,
    DrawThumbnails,
    ExtractShard,
    FindBackbone,
    ImportView,
    ModelInput,
    NetworkInput,
    ReadClassNames,
    ReadViewName,
    Shard,
    ShardData,
    SuggestPixelRange,
)
from conceptviews_shared.messages.sources import BucketPrefix, Upload, uploaded

THUMBNAIL_BYTES = 5_000_000


@dataclass(frozen=True)
class Extracted:
    view: Artifact
    summary: Artifact
    """A stored `ExtractionSummary`."""
    dataset: Artifact | None = None


async def stored_name(plan: Plan, file: Upload) -> str | None:
    return (await plan.run(ReadViewName(file=file))).name


async def import_view(plan: Plan, file: Upload, name: str) -> Extracted:
    stored = await plan.run(ImportView(file=file, name=name))
    return Extracted(stored.view, stored.summary)


async def list_data(plan: Plan, data: Upload | BucketPrefix) -> Dataset:
    return await plan.run(ShardData(data=data))


async def extract_view(
    plan: Plan, model: ModelInput, name: str, data: Upload | BucketPrefix
) -> Extracted:
    """One step a shard. A shard's key knows nothing of the job's other models, or of names."""
    networks, class_names, dataset = await together(
        _networks(plan, model), _class_names(plan, model), plan.stored(ShardData(data=data))
    )
    shards = (await list_data(plan, data)).shards
    by_shard = await each(_extract(plan, networks, shard, _name_of(data)) for shard in shards)
    stored = await plan.run(
        AssembleView(
            name=name,
            dataset=dataset,
            stages=by_shard,
            class_names=class_names,
            data_name=_name_of(data),
            classes_name=uploaded(model.classes).name if model.classes else name,
        )
    )
    summary = stored.summary
    if stored.collapsed:
        summary = await plan.stored(
            SuggestPixelRange(networks=networks, dataset=dataset, extracted=stored)
        )
    return Extracted(stored.view, summary, dataset)


async def _networks(plan: Plan, model: ModelInput) -> list[NetworkInput]:
    """The model alone, or a backbone and then the head that takes its activations."""
    if isinstance(model.source, Upload) and (
        backbone := (await plan.run(FindBackbone(file=model.source))).backbone
    ):
        preprocessing = model.preprocessing.over(backbone.preprocessing)
        return [
            backbone.model_copy(update={"preprocessing": preprocessing, "trust": model.trust}),
            NetworkInput(source=model.source, layer=model.layer, trust=model.trust),
        ]
    return [NetworkInput(**{field: getattr(model, field) for field in NetworkInput.model_fields})]


async def _class_names(plan: Plan, model: ModelInput) -> Artifact | None:
    if model.classes is None:
        return None
    return await plan.stored(ReadClassNames(file=uploaded(model.classes)))


async def _extract(
    plan: Plan, networks: list[NetworkInput], shard: Shard, data_name: str
) -> list[Artifact]:
    stages = []
    for network in networks:
        step = ExtractShard(network=network, shard=shard, data_name=data_name)
        stages.append(await plan.stored(step))
        if network is not networks[-1]:
            shard = (await plan.run(step)).activations
    return stages


async def thumbnails(
    plan: Plan, extracted: Extracted, objects: Artifact, budget_bytes: int = THUMBNAIL_BYTES
) -> Artifact | None:
    """A stored `Thumbnails` of a stored `ObjectList`, or None where objects are no pictures."""
    if extracted.dataset is None:
        return None
    step = DrawThumbnails(
        dataset=extracted.dataset, view=extracted.view, objects=objects, budget_bytes=budget_bytes
    )
    return await plan.stored(step) if (await plan.run(step)).images else None


async def decode_images(plan: Plan, data: Upload | BucketPrefix, size: int) -> Artifact:
    """The readable images as a model with a square input gets them: see `Pixels`."""
    dataset = await plan.stored(ShardData(data=data))
    return (await plan.run(DecodeImages(dataset=dataset, size=size, data_name=_name_of(data)))).file


def _name_of(data: Upload | BucketPrefix) -> str:
    return data.name if isinstance(data, Upload) else f"bucket:{data.prefix}"
