"""What `evaluate` hands to the audit, and what it keeps of the answer."""

import csv
import json
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from conceptviews.documents.corpus import read_corpus
from conceptviews.documents.held_out import held_out_view
from conceptviews.documents.job.messages import HeldOutAnswers, ViewFolds
from conceptviews.documents.results import AuditedMistakes, FoldResult
from conceptviews_shared.messages.base import Part
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.storage.store import Store
from conceptviews_shared.views.view_file import write_view


def view_folds(step: ViewFolds, context: StepContext) -> HeldOutAnswers:
    store = context.store
    corpus = read_corpus(store.path(step.corpus))
    view = held_out_view(corpus, [store.get_message(fold, FoldResult) for fold in step.folds])
    return HeldOutAnswers(
        view=store.put(partial(write_view, view)),
        texts=store.put_bytes(json.dumps(corpus.texts).encode()),
    )


def read_audit(audit: Part, names: Sequence[str], store: Store) -> AuditedMistakes:
    summary, members = json.loads(store.get_bytes(audit.summary)), defaultdict(list)
    table = store.get_bytes(audit.files["slices.csv"]).decode("utf-8-sig")
    for row in csv.DictReader(table.splitlines()):
        members[row["slice"]].append(names[int(row["object"])])
    for group in summary["slices"]:
        group.update(members=members[group["id"]], examples=group["examples"]["failing"])
    return AuditedMistakes.model_validate(summary, extra="ignore")
