"""The `diff` job, and the counts that `analyze` borrows from it."""

from collections.abc import Sequence

from conceptviews.auditing.diff.results import FlipsFromFirst
from conceptviews.auditing.job.change_messages import (
    CountFlips,
    DiffJob,
    FindChanges,
    MatchFeatures,
    ReportChanges,
)
from conceptviews_shared.messages.base import Outputs, Part
from conceptviews_shared.messages.sources import uploaded
from conceptviews_shared.runtime.analyses import SECOND_MODEL, Analyser, Case
from conceptviews_shared.runtime.plan import Plan, each, together

THUMBNAIL_BYTES = 6_000_000


async def diff_job(job: DiffJob, plan: Plan) -> Outputs:
    inputs = await plan.ask("named inputs", [*map(uploaded, job.views), *job.models], True)
    old, new = await each(
        plan.about(name).ask("view", source, name, job.data, job, bool(job.models))
        for name, source in inputs.items()
    )
    both = {"old": old.view, "new": new.view, "seed": job.seed}
    changes, matches = await together(
        plan.run(FindChanges(**both, texts=new.texts, tolerance=job.tolerance)),
        plan.run(MatchFeatures(**both)),
    )
    report = ReportChanges(
        old=old,
        new=new,
        changes=changes.summary,
        matches=matches.summary,
        thumbnails=await plan.ask(
            "pictures", new, [changes.pictured, matches.pictured], THUMBNAIL_BYTES
        ),
        seed=job.seed,
    )
    return Outputs(files=(await plan.run(report)).files | changes.files | matches.files)


async def count_flips(cases: Sequence[Case]) -> Part:
    return await cases[0].plan.run(CountFlips(views=[case.view for case in cases]))


CHANGES = Analyser("changes", None, count_flips, FlipsFromFirst, page="flips", needs=[SECOND_MODEL])
