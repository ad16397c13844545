"""Every kind of job, and the reading of one from what a user wrote."""

from functools import cache
from typing import Annotated, Any, get_args

from pydantic import Field, TypeAdapter, ValidationError

from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.analysis import AnalyzeJob
from conceptviews_shared.messages.documents import DocumentsJob
from conceptviews_shared.messages.findings import findings
from conceptviews_shared.messages.lattice import LatticeJob
from conceptviews_shared.messages.training import AblateJob, TrainJob

Job = Annotated[
    AnalyzeJob | LatticeJob | TrainJob | AblateJob | DocumentsJob, Field(discriminator="kind")
]
KINDS = frozenset(job.model_fields["kind"].default for job in get_args(get_args(Job)[0]))


@cache
def _adapter() -> TypeAdapter[Job]:
    return TypeAdapter(Job)


def parse_job(fields: Any) -> Job:
    """A job from plain values."""
    try:
        return _adapter().validate_python(fields)
    except ValidationError as error:
        raise BadInput(explain_invalid(error)) from error


def explain_invalid(error: ValidationError) -> str:
    """Pydantic's findings as `field: cause`, without its links and type names."""
    return "; ".join(map(str, findings(error.errors(), KINDS)))
