"""The audit's part in `analyze`."""

from conceptviews.auditing.features.steps import features
from conceptviews.auditing.job.messages import AuditView, ListAttributes
from conceptviews.auditing.results import AuditSummary, ObjectContext
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.runtime.analyses import Case, analysis
from conceptviews_shared.runtime.legacy import plan
from conceptviews_shared.runtime.plan import together


async def audit_stored(view: Artifact, seed: int, texts: Artifact | None = None) -> Part:
    """`texts` is a stored JSON list with the text of each row."""
    return await plan.run(AuditView(view=view, texts=texts, seed=seed))


@analysis("the audit", AuditSummary, page="audit")
async def audit(case: Case) -> Part:
    return await audit_stored(case.view, case.job.seed, case.extracted.texts)


@analysis(None, ObjectContext, page="explorer", needs=["labels"])
async def explorer(case: Case) -> Part:
    audited, learned = await together(audit(case), features(case))
    inputs = {
        "features": learned.intermediates["view"],
        "conditions": audited.intermediates["conditions"],
    }
    return await plan.run(ListAttributes(view=case.view, **inputs, seed=case.job.seed))
