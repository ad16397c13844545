"""The audit's part in `analyze`."""

from conceptviews.auditing.job.change_plan import CHANGES as CHANGES
from conceptviews.auditing.job.change_plan import diff_job as diff_job
from conceptviews.auditing.job.messages import AuditView, LearnFeatures, ListAttributes
from conceptviews.auditing.job.naming_messages import NamingOptions
from conceptviews.auditing.job.naming_plan import check_vocabulary, model_labelled_knowledge, names
from conceptviews.auditing.job.repair_plan import repair_job as repair_job
from conceptviews.auditing.naming.results import FeatureNames
from conceptviews.auditing.results import AuditSummary, FeatureSummary, ObjectContext
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.runtime.analyses import Analyser, Case
from conceptviews_shared.runtime.plan import Plan, together


async def audit_stored(
    plan: Plan, view: Artifact, seed: int, texts: Artifact | None = None
) -> Part:
    """`texts` is a stored JSON list with the text of each row."""
    return await plan.run(AuditView(view=view, texts=texts, seed=seed))


async def audit_case(case: Case) -> Part:
    return await audit_stored(case.plan, case.view, case.job.seed, case.extracted.texts)


async def features(case: Case) -> Part:
    return await case.plan.run(LearnFeatures(view=case.view, seed=case.job.seed))


async def explorer(case: Case) -> Part:
    audited, learned = await together(audit_case(case), features(case))
    inputs = {"features": learned.handed_on["view"], "conditions": audited.handed_on["conditions"]}
    return await case.plan.run(ListAttributes(view=case.view, **inputs, seed=case.job.seed))


AUDIT = Analyser("audit", "the audit", audit_case, AuditSummary, page="audit")
FEATURES = Analyser("features", "learned features", features, FeatureSummary, page="features")
EXPLORER = Analyser("explorer", None, explorer, ObjectContext, page="explorer", needs=["labels"])
NAMES = Analyser(
    "names",
    "suggested names",
    names,
    FeatureNames,
    page="names",
    options={"naming": NamingOptions},
    check=check_vocabulary,
)
OFFERS = {"audit": audit_stored, "model-labelled knowledge": model_labelled_knowledge}
