"""The step and the analysis that search for triggers, wherever the model is at hand."""

from conceptviews.auditing.results import AuditSummary
from conceptviews.auditing.steps import audit_view
from conceptviews.extraction.steps.examples import second_pass
from conceptviews.extraction.triggers.results import Trigger, TriggerSearch
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.messages.views import RUNNABLE, Extracted
from conceptviews_shared.records import Seed
from conceptviews_shared.runtime.analyses import Case, analysis
from conceptviews_shared.runtime.artifacts import Stored
from conceptviews_shared.runtime.steps import StepContext, step


@step("searching for triggers", framework=True)
def search_for_triggers(
    extracted: Extracted, audit: Stored[AuditSummary], budget: int, seed: Seed, context: StepContext
) -> TriggerSearch:
    from conceptviews.extraction.triggers.search import PullingSlice, Search

    try:
        with second_pass(extracted, context) as again:
            slices = {
                each.id: PullingSlice(
                    again.view.classes.index(each.pulls_towards), audit.errors_in[each.id]
                )
                for each in audit.slices
                if each.pulls_towards
            }
            return Search(again, slices, budget, seed, context.progress).run()
    except BadInput as error:  # A model may need more than one image or text, such as a mask.
        return TriggerSearch(left_out=f"the model cannot be run on changed inputs ({error})")


@step("adding the trigger to other inputs", framework=True)
def change_rows(
    extracted: Extracted, trigger: Trigger, seed: Seed, context: StepContext
) -> tuple[Artifact, Artifact]:
    """Two stored arrays: some labelled rows, and their activations with the trigger swapped."""
    from conceptviews.extraction.triggers.search import with_trigger_swapped

    with second_pass(extracted, context) as again:
        rows, activations = with_trigger_swapped(again, trigger, seed)
    return context.keep(rows), context.keep(activations)


async def triggers_of(extracted: Extracted, budget: int, seed: int) -> Artifact:
    """A stored `TriggerSearch`."""
    audited = await audit_view(extracted.view, extracted.texts, seed)
    return await search_for_triggers.stored(extracted, audited.summary, budget, seed)


async def _is_wanted(case: Case) -> bool:
    return case.job.triggers > 0


@analysis(
    "triggers",
    TriggerSearch,
    page=":present",
    needs=[RUNNABLE],
    absent={"triggers": []},
    only_if=_is_wanted,
)
async def triggers(case: Case) -> Part:
    searched = case.extracted.triggers
    return Part(summary=searched or await triggers_of(case.extracted, case.job.triggers, case.seed))
