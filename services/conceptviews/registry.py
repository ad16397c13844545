"""Every kind of job. Each is imported on first use, so that a command loads only its own."""

from collections.abc import Callable, Coroutine, Mapping
from functools import cache, partial, reduce
from operator import or_
from pkgutil import resolve_name
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Job, Outputs
from conceptviews_shared.validation import explain_invalid

JOBS = {
    "audit": "conceptviews.reporting.audit:audit_job",
    "analyze": "conceptviews.reporting.analyses:analyze_job",
    "repair": "conceptviews.auditing.repair.steps:repair_job",
    "diff": "conceptviews.auditing.diff.steps:diff_job",
    "lattice": "conceptviews.lattice.job:lattice_job",
    "train": "conceptviews.training.job:train_job",
    "ablate": "conceptviews.training.job:ablate_job",
    "documents-train": "conceptviews.documents.job:train_job",
    "documents-predict": "conceptviews.documents.job:predict_job",
    "documents-evaluate": "conceptviews.documents.job:evaluate_job",
}
"""The plan of each kind. Its argument `job` is annotated with the job's type."""
SERVICES = (
    "extraction",
    "documents",
    "auditing",
    "scaling",
    "explanation",
    "lattice",
    "comparison",
    "reporting",
    "training",
)
"""The folders that have steps. Each has a queue of its own."""


def job_types(*kinds: str) -> dict[str, type[Job]]:
    """The types of these kinds of job, or of all."""
    return {kind: resolve_name(JOBS[kind]).__annotations__["job"] for kind in kinds or JOBS}


def any_job(*kinds: str) -> Any:
    """The annotation that takes a job of any of these kinds, or of any at all."""
    return Annotated[reduce(or_, job_types(*kinds).values()), Field(discriminator="kind")]


@cache
def _adapter(*kinds: str) -> TypeAdapter[Job]:
    return TypeAdapter(any_job(*kinds))


def parse_job(fields: Any) -> Job:
    """A job from plain values."""
    kinds = [kind for kind in JOBS if isinstance(fields, Mapping) and fields.get("kind") == kind]
    try:
        return _adapter(*kinds).validate_python(fields)
    except ValidationError as error:
        raise BadInput(explain_invalid(error, job_types(*kinds))) from error


def plan_of(job: Job) -> Callable[[], Coroutine[Any, Any, Outputs]]:
    return partial(resolve_name(JOBS[job.kind]), job)
