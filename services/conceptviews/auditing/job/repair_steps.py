"""The steps of `repair`."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np

from conceptviews.auditing.job.repair_messages import FitHead, FittedHead, ReportRepair
from conceptviews.auditing.page.repair import repair_report
from conceptviews.auditing.repair.judging import NOT_JUDGED, Answers
from conceptviews.auditing.repair.repairing import mend, with_head
from conceptviews.auditing.repair.results import RepairSummary
from conceptviews_shared.files.tables import spreadsheet_csv
from conceptviews_shared.messages.base import Outputs
from conceptviews_shared.records import Notice
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.views.npz import write_npz
from conceptviews_shared.views.view import LinearHead, View
from conceptviews_shared.views.view_file import write_view

FORMAT = 1


def fit_head(step: FitHead, context: StepContext) -> FittedHead:
    store = context.store
    texts = json.loads(store.get_bytes(step.texts)) if step.texts else None
    mended = mend(context.view(step.view), step.options, texts, context.progress)
    return FittedHead(
        head=store.put(partial(write_npz, arrays=mended.head._asdict())),
        summary=store.put_message(mended.summary),
        answers=store.put(partial(write_npz, arrays=mended.answers._asdict())),
    )


def report_repair(step: ReportRepair, context: StepContext) -> Outputs:
    store, old = context.store, context.view(step.view)
    summary = store.get_message(step.fitted.summary, RepairSummary)
    earlier = [Notice(**each) for each in json.loads(store.get_bytes(step.extraction))["notices"]]
    summary = summary.model_copy(update={"warnings": earlier + summary.warnings})
    with np.load(store.path(step.fitted.head)) as head:
        new = with_head(old, LinearHead(head["weights"], head["bias"]))
    with np.load(store.path(step.fitted.answers)) as answers:
        table = spreadsheet_csv(_predictions(new, Answers(**answers)))
    result = {"format": FORMAT, "seed": step.seed, "name": old.name}
    result |= {"conclusion": summary.conclusion, **summary.model_dump()}
    contents = {
        "result.json": f"{json.dumps(result, indent=1, ensure_ascii=False)}\n".encode(),
        "report.html": repair_report(old, summary),
        "predictions.csv": table,
    }
    files = {name: store.put_bytes(content) for name, content in contents.items()}
    if step.as_view:
        files["repaired.npz"] = store.put(partial(write_view, new))
    return Outputs(files=files)


def _predictions(new: View, answers: Answers) -> Iterator[tuple[str, ...]]:
    yield "object", "label", "before", "held_out_retrained", "held_out_repaired", "after"
    for row, places in enumerate(zip(*answers, new.predictions, strict=True)):
        yield new.object_name(row), *("" if at == NOT_JUDGED else new.classes[at] for at in places)
