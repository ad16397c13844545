"""The `audit` job, which runs only the analyses that say where a model fails."""

from typing import Literal

from conceptviews.auditing.diff.steps import changes
from conceptviews.auditing.steps import audit
from conceptviews.extraction.steps.views import view
from conceptviews.extraction.triggers.steps import triggers
from conceptviews.reporting.steps import ReportJob, report_on
from conceptviews_shared.messages.base import Outputs

ANALYSES = (view, audit, triggers, changes)


class AuditJob(ReportJob):
    """Find where models fail, and which labels to check."""

    kind: Literal["audit"] = "audit"


async def audit_job(job: AuditJob) -> Outputs:
    return await report_on(job)
