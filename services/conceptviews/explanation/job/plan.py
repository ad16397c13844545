"""Rules, neurons and confusions."""

from typing import Any

from conceptviews.explanation.job import messages
from conceptviews.explanation.results import (
    ConfusionStudy,
    Explanation,
    ExplanationOptions,
    RuleStudy,
)
from conceptviews_shared.messages.base import Artifact, Part, Step
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.runtime.analyses import Analyser, Case
from conceptviews_shared.runtime.plan import Plan, each


async def check_knowledge(plan: Plan, job: Any, views: list[Artifact]) -> None:
    """Fail on a table that is unreadable, or on a table or pair that fits none of the `views`.

    One that fits only some of them is no error: the others' explanations say so.
    """
    if job.knowledge or (job.explanation.pairs and views):
        pairs = job.explanation.pairs
        await plan.run(messages.CheckKnowledge(knowledge=job.knowledge, pairs=pairs, views=views))


async def _knowledge(case: Case) -> list[Upload]:
    """The user's tables, or else the one that came of naming."""
    if case.job.knowledge or not case.job.naming.wanted:
        return case.job.knowledge
    return await case.plan.ask("model-labelled knowledge", case)


async def explain_view(case: Case) -> Part:
    job, options = case.job, case.job.explanation
    views = {
        "view": case.view,
        "dichotomic": (await case.result("symbols")).handed_on["dichotomic"],
    }
    steps: list[Step[Part]] = [
        messages.ProfileNeurons(**views),
        messages.ExplainConfusions(**views, count=options.confusions, pairs=options.pairs),
    ]
    if knowledge := await _knowledge(case):
        steps.append(
            messages.FindRules(**views, knowledge=knowledge, options=options.rules, seed=job.seed)
        )
    neurons, confusions, *rules = await each(map(case.plan.run, steps))
    return await case.plan.run(
        messages.GatherExplanation(
            rules=next(iter(rules), None), neurons=neurons, confusions=confusions
        )
    )


async def _of_features(case: Case) -> dict[str, Artifact]:
    return {
        "view": (await case.result("features")).handed_on["view"],
        "dichotomic": (await case.result("feature symbols")).handed_on["symbolic"],
    }


async def has_knowledge(case: Case) -> bool:
    return bool(await _knowledge(case))


async def feature_rules(case: Case) -> Part:
    job, views = case.job, await _of_features(case)
    step = messages.FindRules(
        **views, knowledge=await _knowledge(case), options=job.explanation.rules, seed=job.seed
    )
    return (await case.plan.run(step)).keeping(rules="feature_rules")


async def feature_confusions(case: Case) -> Part:
    options, views = case.job.explanation, await _of_features(case)
    step = messages.ExplainConfusions(**views, count=options.confusions, pairs=options.pairs)
    return (await case.plan.run(step)).keeping(confusions="feature_confusions")


FEATURE_RULES = Analyser(
    "feature rules",
    None,
    feature_rules,
    RuleStudy,
    page="feature_rules",
    needs=["feature symbols"],
    only_if=has_knowledge,
)
FEATURE_CONFUSIONS = Analyser(
    "feature confusions",
    None,
    feature_confusions,
    ConfusionStudy,
    page="feature_confusions",
    needs=["feature symbols"],
)
EXPLANATION = Analyser(
    "explanation",
    "rules, neurons and confusions",
    explain_view,
    Explanation,
    page="explanation",
    needs=["symbols"],
    options={"explanation": ExplanationOptions},
    absent={"rules": [], "knowledge": []},
    check=check_knowledge,
)
