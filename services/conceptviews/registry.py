"""Every analysis and every kind of job, as "SERVICE:NAME" of a name in `SERVICE/job/plan.py`."""

from dataclasses import replace
from functools import cache, reduce
from importlib import import_module
from operator import or_
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Job
from conceptviews_shared.runtime.analyses import Analyser
from conceptviews_shared.runtime.plan import JobPlan
from conceptviews_shared.runtime.steps import StepTable
from conceptviews_shared.validation import explain_invalid

# In the order of the report.
ANALYSES = (
    "extraction:VIEW",
    "documents:TEXT_CONCEPTS",
    "auditing:AUDIT",
    "auditing:FEATURES",
    "auditing:NAMES",
    "scaling:SYMBOLS",
    "scaling:FIDELITY",
    "scaling:FEATURE_SYMBOLS",
    "explanation:FEATURE_CONFUSIONS",
    "explanation:FEATURE_RULES",
    "lattice:FEATURE_LATTICE",
    "explanation:EXPLANATION",
    "lattice:LATTICE",
    "auditing:EXPLORER",
    "comparison:MARGINS",
    "auditing:CHANGES",
    "comparison:COMPARISON",
)
JOBS = (
    "reporting:analyze_job",
    "auditing:repair_job",
    "auditing:diff_job",
    "lattice:lattice_job",
    "training:train_job",
    "training:ablate_job",
    "documents:train_job",
    "documents:predict_job",
    "documents:evaluate_job",
)
SERVICES = tuple(dict.fromkeys(line.partition(":")[0] for line in (*ANALYSES, *JOBS)))


def _named(line: str, default: object = None) -> Any:
    service, _, name = line.partition(":")
    plans = import_module(f"conceptviews.{service}.job.plan")
    return getattr(plans, name) if default is None else getattr(plans, name, default)


@cache
def analysers() -> dict[str, Analyser]:
    return {each.name: each for each in map(_named, ANALYSES)}


def page_of(analyser: Analyser) -> Any:
    service = analyser.plan.__module__.split(".")[1]
    return import_module(f"conceptviews.{service}.page.{analyser.page}")


def steps_of(service: str) -> StepTable:
    """Imported on demand, so that a worker loads only its own service's libraries."""
    return import_module(f"conceptviews.{service}.job.steps").STEPS


@cache
def job_types() -> dict[str, type[Job]]:
    """By kind. A plan's argument `job` is annotated with its type."""
    types = (_named(line).__annotations__["job"] for line in JOBS)
    return {each.model_fields["kind"].default: each for each in types}


@cache
def plans() -> dict[str, Any]:
    return dict(zip(job_types(), map(_named, JOBS), strict=True))


def any_job() -> Any:
    """The annotation that takes a job of any kind."""
    return Annotated[reduce(or_, job_types().values()), Field(discriminator="kind")]


@cache
def _adapter() -> TypeAdapter[Job]:
    return TypeAdapter(any_job())


def parse_job(fields: Any) -> Job:
    """A job from plain values."""
    try:
        return _adapter().validate_python(fields)
    except ValidationError as error:
        raise BadInput(explain_invalid(error, job_types())) from error


def offers() -> dict[str, Any]:
    """The results that one service's plan may ask of another's."""
    return reduce(or_, (_named(f"{service}:OFFERS", {}) for service in SERVICES))


def plan_of(job: Job) -> JobPlan:
    offered = offers()
    return lambda plan: plans()[job.kind](job, replace(plan, offers=offered))
