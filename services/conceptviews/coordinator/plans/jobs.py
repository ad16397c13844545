"""Each kind of job, and its plan."""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from conceptviews.coordinator.plan import JobPlan, Plan
from conceptviews.coordinator.plans import analysis, documents, lattice, training
from conceptviews_shared.messages.base import Outputs
from conceptviews_shared.messages.jobs import Job

PLANS: dict[str, Callable[[Any, Plan], Coroutine[Any, Any, Outputs]]] = {
    "analyze": analysis.analyze_job,
    "lattice": lattice.lattice_job,
    "train": training.train_job,
    "ablate": training.ablate_job,
    "documents-train": documents.train_job,
    "documents-predict": documents.predict_job,
    "documents-evaluate": documents.evaluate_job,
}


def plan_of(job: Job) -> JobPlan:
    return partial(PLANS[job.kind], job)
