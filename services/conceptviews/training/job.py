"""The `train` and `ablate` jobs, and their plans."""

from itertools import product
from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from conceptviews.extraction.steps.datasets import decode_images, list_data, listed_data
from conceptviews.extraction.steps.networks import backbone_of, pinned
from conceptviews.extraction.steps.views import view_of
from conceptviews.scaling.results import ScalingOptions
from conceptviews.scaling.steps import assessment
from conceptviews.training import steps
from conceptviews.training.designs import (
    Activation,
    Architecture,
    Design,
    Neurons,
    Schedule,
    _Activation,
)
from conceptviews.training.steps import Examples
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Artifact, Job, Outputs
from conceptviews_shared.messages.sources import BucketPrefix, DataSource, Upload, staged, uploaded
from conceptviews_shared.messages.views import ModelInput
from conceptviews_shared.records import Seed
from conceptviews_shared.runtime.plan import about, each, together

_PAPERS_SCALE = ScalingOptions(scale="dichotomic")
MAX_CELL_RUNS = 2000


class TrainingJob(Job):
    """What `train` and `ablate` share."""

    data: DataSource
    test: DataSource | None = None
    holdout: float = Field(0.2, gt=0, le=0.5)
    """The share of each class to test on, where there is neither `test` nor a `Test` folder."""
    backbone: ModelInput | None = None
    image_size: int = Field(100, ge=32, le=256)
    """The side of the square that the baseline network sees."""
    schedule: Schedule = Schedule()
    seed: Seed = 0


class TrainJob(TrainingJob):
    """Train one network, and measure its symbols on held-out data."""

    kind: Literal["train"] = "train"
    name: str = Field("model", min_length=1, max_length=100)
    """What reports call the network's view."""
    neurons: Neurons = 32
    activation: Activation = "tanh"
    faithful: bool = False

    @model_validator(mode="after")
    def _can_be_faithful(self) -> Self:
        if self.faithful and self.activation != "tanh":
            raise ValueError(f"faithful training needs tanh, since {self.activation} has no ±1")
        return self


class AblateJob(TrainingJob):
    """Train and measure a network for each activation, width and run."""

    kind: Literal["ablate"] = "ablate"
    activations: list[Activation] = Field(list(get_args(_Activation)), min_length=1)
    widths: list[Neurons] = Field([2**n for n in range(4, 10)], min_length=1, max_length=16)
    runs: int = Field(3, ge=1, le=100)

    @model_validator(mode="after")
    def _is_a_grid(self) -> Self:
        for name, values in (("activations", self.activations), ("widths", self.widths)):
            if len(set(values)) < len(values):
                raise ValueError(f"{name}: one is given twice")
        if len(self.activations) * len(self.widths) * self.runs > MAX_CELL_RUNS:
            raise ValueError(f"the grid has more than {MAX_CELL_RUNS:,} networks")
        return self


async def train_job(job: TrainJob) -> Outputs:
    examples, architecture = await _examples(job)
    design = Design(
        architecture=architecture,
        neurons=job.neurons,
        activation=job.activation,
        faithful=job.faithful,
    )
    backbone = job.backbone and await pinned(job.backbone)
    trained = await steps.train_network(
        job.name, examples, design, job.schedule, job.seed, keep_model=True, backbone=backbone
    )
    assessed = await assessment(trained.view, _PAPERS_SCALE, job.seed)
    return await steps.report_training(examples.split, trained, assessed)


async def ablate_job(job: AblateJob) -> Outputs:
    """All runs share one split. Run r has the seed `job.seed + r`, so more runs reuse the first."""
    examples, architecture = await _examples(job)
    if architecture == "head":
        architecture = "baseline-head"  # The paper varies the baseline's last two layers.

    async def network(activation: Activation, neurons: int, run: int) -> tuple[object, Artifact]:
        name, seed = f"{activation}-{neurons}-{run}", (job.seed + run) % 2**32
        design = Design(architecture=architecture, neurons=neurons, activation=activation)
        trained = await steps.train_network(name, examples, design, job.schedule, seed)
        return trained.training, await assessment(trained.view, _PAPERS_SCALE, seed)

    networks = await each(
        about(f"{activation} × {neurons}", network(activation, neurons, run))
        for activation, neurons, run in product(job.activations, job.widths, range(job.runs))
    )
    data = staged(job.data)
    subject = data.filename if isinstance(data, Upload) else data.name
    return await steps.report_ablation(subject, examples.split, *zip(*networks, strict=True))


async def _examples(job: TrainingJob) -> tuple[Examples, Architecture]:
    data, test = staged(job.data), staged(job.test or job.data)
    given = [data, test] if job.test else [data]
    names, listed = [source.name for source in given], await each(map(listed_data, given))
    split = await steps.split_examples.stored(names, listed, job.holdout, job.seed)
    await _check_backbone(job)
    (rows, architecture), (test_rows, _) = await together(_rows(job, data), _rows(job, test))
    examples = Examples(name=data.name, split=split, training_rows=rows, test_rows=test_rows)
    return examples, architecture


async def _check_backbone(job: TrainingJob) -> None:
    """A model file is read as one backbone and one head, so a head on a head could not be."""
    source = job.backbone.source if job.backbone else None
    if job.backbone and job.backbone.weights:
        raise BadInput("a backbone takes no `weights`; save it as a folder of timm, or as ONNX")
    if isinstance(source, Upload) and await backbone_of(source):
        raise BadInput(f"{source.name}: this is itself a head on a backbone; give that backbone")


async def _rows(job: TrainingJob, data: Upload | BucketPrefix) -> tuple[Artifact, Architecture]:
    """The file of the rows to learn from, and the kind of network that takes such rows."""
    if job.backbone:
        return (await view_of(job.backbone, "backbone", data)).view, "head"
    shards = (await list_data(data)).shards
    if shards[0].kind != "array":
        return await decode_images(data, job.image_size), "baseline"
    return await steps.read_arrays(uploaded(data), [shard.artifact for shard in shards])
