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
from conceptviews.extraction.steps.examples import thumbnails
from conceptviews.extraction.steps.views import named_inputs, view_of
from conceptviews_shared.messages.base import Outputs, Part
from conceptviews_shared.messages.sources import uploaded
from conceptviews_shared.runtime.analyses import SECOND_MODEL, Case, analysis
from conceptviews_shared.runtime.legacy import plan
from conceptviews_shared.runtime.plan import about, each, together

THUMBNAIL_BYTES = 6_000_000


async def diff_job(job: DiffJob) -> Outputs:
    inputs = await named_inputs([*map(uploaded, job.views), *job.models], True)
    old, new = await each(
        about(name, view_of(source, name, job.data, job, bool(job.models)))
        for name, source in inputs.items()
    )
    both = {"old": old.view, "new": new.view, "seed": job.seed}
    changed, matches = await together(
        plan.run(FindChanges(**both, texts=new.texts, tolerance=job.tolerance)),
        plan.run(MatchFeatures(**both)),
    )
    report = ReportChanges(
        old=old,
        new=new,
        changes=changed.summary,
        matches=matches.summary,
        thumbnails=await thumbnails(
            new, [*filter(None, [changed.pictured, matches.pictured])], THUMBNAIL_BYTES
        ),
        seed=job.seed,
    )
    return Outputs(files=(await plan.run(report)).files | changed.files | matches.files)


@analysis(None, FlipsFromFirst, page="flips", needs=[SECOND_MODEL])
async def changes(cases: Sequence[Case]) -> Part:
    return await plan.run(CountFlips(views=[case.view for case in cases]))
