"""Rules, neurons and confusions."""

from collections.abc import Sequence

from conceptviews.coordinator.plan import Plan, together
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.messages.explanation import (
    CheckKnowledge,
    ExplainConfusions,
    Explained,
    ExplanationOptions,
    FindRules,
    GatherExplanation,
    ProfileNeurons,
)
from conceptviews_shared.messages.scaling import Scaled
from conceptviews_shared.messages.sources import Upload


async def check_knowledge(
    plan: Plan,
    knowledge: Sequence[Upload],
    options: ExplanationOptions,
    views: Sequence[Artifact] = (),
) -> None:
    """Fail on a table that is unreadable, or on a table or pair that fits none of the `views`.

    One that fits only some of them is no error: the others' explanations say so.
    """
    if knowledge or (options.pairs and views):
        await plan.run(
            CheckKnowledge(knowledge=list(knowledge), pairs=options.pairs, views=list(views))
        )


async def explain_view(
    plan: Plan,
    view: Artifact,
    scaled: Scaled,
    knowledge: Sequence[Upload],
    options: ExplanationOptions,
    seed: int,
) -> Explained:
    dichotomic = scaled.dichotomic

    async def find_rules() -> Part | None:
        if not knowledge:
            return None
        step = FindRules(
            view=view,
            dichotomic=dichotomic,
            knowledge=list(knowledge),
            options=options.rules,
            seed=seed,
        )
        return await plan.run(step)

    rules, neurons, confusions = await together(
        find_rules(),
        plan.run(ProfileNeurons(view=view, dichotomic=dichotomic)),
        plan.run(
            ExplainConfusions(
                view=view, dichotomic=dichotomic, count=options.confusions, pairs=options.pairs
            )
        ),
    )
    return await plan.run(GatherExplanation(rules=rules, neurons=neurons, confusions=confusions))
