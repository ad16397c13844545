"""Training one network, or a grid of them, and measuring each on held-out examples."""

from dataclasses import dataclass
from itertools import product

from conceptviews.training.designs import Architecture, Design
from conceptviews.training.job.messages import (
    AblateJob,
    Examples,
    JoinArrays,
    Listed,
    Measured,
    ReportAblation,
    ReportTraining,
    SplitExamples,
    TrainingJob,
    TrainJob,
    TrainNetwork,
)
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Artifact, Outputs
from conceptviews_shared.messages.sources import BucketPrefix, Upload, staged, uploaded
from conceptviews_shared.runtime.plan import Plan, each, together


async def train_job(job: TrainJob, plan: Plan) -> Outputs:
    examples, architecture = await _examples(plan, job)
    step = TrainNetwork(
        name=job.name,
        examples=examples,
        design=Design(
            architecture=architecture,
            neurons=job.neurons,
            activation=job.activation,
            faithful=job.faithful,
        ),
        schedule=job.schedule,
        seed=job.seed,
        keep_model=True,
        backbone=job.backbone and await plan.ask("pinned model", job.backbone),
    )
    network = await _measured(plan, step)
    return await plan.run(ReportTraining(split=examples.split, network=network))


async def ablate_job(job: AblateJob, plan: Plan) -> Outputs:
    """All runs share one split. Run r has the seed `job.seed + r`, so more runs reuse the first."""
    examples, architecture = await _examples(plan, job)
    if architecture == "head":
        architecture = "baseline-head"  # The paper varies the baseline's last two layers.
    networks = await each(
        _measured(
            plan.about(f"{activation} × {neurons}"),
            TrainNetwork(
                name=f"{activation}-{neurons}-{run}",
                examples=examples,
                design=Design(architecture=architecture, neurons=neurons, activation=activation),
                schedule=job.schedule,
                seed=(job.seed + run) % 2**32,
            ),
        )
        for activation, neurons, run in product(job.activations, job.widths, range(job.runs))
    )
    data = staged(job.data)
    subject = data.filename if isinstance(data, Upload) else data.name
    return await plan.run(ReportAblation(subject=subject, split=examples.split, networks=networks))


async def _measured(plan: Plan, step: TrainNetwork) -> Measured:
    trained = await plan.run(step)
    assessment = await plan.ask("dichotomic assessment", trained.view, step.seed)
    return Measured(trained=trained, assessment=assessment)


@dataclass(frozen=True)
class _Rows:
    file: Artifact
    architecture: Architecture
    """Of the network that takes such rows."""


async def _examples(plan: Plan, job: TrainingJob) -> tuple[Examples, Architecture]:
    data, test = staged(job.data), staged(job.test or job.data)
    listed, listed_test = await together(_listed(plan, data), _listed(plan, test))
    split = await plan.stored(
        SplitExamples(
            data=listed, test=job.test and listed_test, holdout=job.holdout, seed=job.seed
        )
    )
    await _check_backbone(plan, job)
    rows, test_rows = await together(_rows(plan, job, data), _rows(plan, job, test))
    examples = Examples(
        name=listed.name, split=split, training_rows=rows.file, test_rows=test_rows.file
    )
    return examples, rows.architecture


async def _check_backbone(plan: Plan, job: TrainingJob) -> None:
    """A model file is read as one backbone and one head, so a head on a head could not be."""
    source = job.backbone.source if job.backbone else None
    if job.backbone and job.backbone.weights:
        raise BadInput("a backbone takes no `weights`; save it as a folder of timm, or as ONNX")
    if isinstance(source, Upload) and await plan.ask("backbone", source):
        raise BadInput(f"{source.name}: this is itself a head on a backbone; give that backbone")


async def _listed(plan: Plan, data: Upload | BucketPrefix) -> Listed:
    return Listed(name=data.name, dataset=await plan.ask("stored data", data))


async def _rows(plan: Plan, job: TrainingJob, data: Upload | BucketPrefix) -> _Rows:
    if job.backbone:
        return _Rows((await plan.ask("view", job.backbone, "backbone", data)).view, "head")
    shards = (await plan.ask("data", data)).shards
    if shards[0].kind != "array":
        return _Rows(await plan.ask("pixels", data, job.image_size), "baseline")
    arrays = await plan.run(JoinArrays(data=uploaded(data), shards=shards))
    return _Rows(arrays.file, "head" if arrays.from_view else "small")
