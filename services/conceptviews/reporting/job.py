"""The `analyze` job, which runs every analysis."""

from typing import Any, Literal

from pydantic import Field, create_model

from conceptviews.reporting.analyses import ANALYSES
from conceptviews.reporting.steps import ReportJob, report_on
from conceptviews_shared.messages.base import Outputs
from conceptviews_shared.messages.sources import File


class AnalyzeInputs(ReportJob):
    """Analyse models on one data set, view files or tables of predictions, and compare them."""

    kind: Literal["analyze"] = "analyze"
    knowledge: list[File] = Field(default_factory=list, max_length=100)


_OPTIONS: dict[str, Any] = {
    name: (kind, kind()) for each in ANALYSES for name, kind in each.options.items()
}
AnalyzeJob: Any = create_model(
    "AnalyzeJob", __base__=AnalyzeInputs, __doc__=AnalyzeInputs.__doc__, **_OPTIONS
)


async def analyze_job(job: AnalyzeJob) -> Outputs:
    return await report_on(job)
