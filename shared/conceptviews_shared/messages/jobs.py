"""Every kind of job, and the reading of one from what a user wrote."""

from functools import cache
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.analysis import AnalyzeJob
from conceptviews_shared.messages.documents import DocumentsJob
from conceptviews_shared.messages.lattice import LatticeJob
from conceptviews_shared.messages.training import AblateJob, TrainJob

Job = Annotated[
    AnalyzeJob | LatticeJob | TrainJob | AblateJob | DocumentsJob, Field(discriminator="kind")
]


@cache
def _adapter() -> TypeAdapter[Job]:
    return TypeAdapter(Job)


def parse_job(fields: Any, source: str | None = None) -> Job:
    """A job from plain values, which came from the file `source` if there is one."""
    try:
        return _adapter().validate_python(fields)
    except ValidationError as error:
        raise BadInput((f"{source}: " if source else "") + explain_invalid(error)) from error


def explain_invalid(error: ValidationError) -> str:
    """Pydantic's findings as `field: cause`, without its links and type names."""
    findings = []
    for finding in error.errors()[:5]:
        field = ".".join(map(str, finding["loc"]))
        cause = finding["msg"].removeprefix("Value error, ")
        findings.append(f"{field}: {cause}" if field else cause)
    return "; ".join(findings)
