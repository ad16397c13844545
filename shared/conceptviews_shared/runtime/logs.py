"""The log of workers and coordinators. A line about a job carries `job=ID`."""

import logging
import sys

from conceptviews_shared.runtime.step_entry import StepEntry

log = logging.getLogger("conceptviews")


def start_logging() -> None:
    logging.basicConfig(stream=sys.stderr, format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # It warns of every retry.


def log_step(step: StepEntry, event: str, level: int = logging.INFO) -> None:
    jobs = " ".join(f"job={job}" for job in step.jobs)
    # The label holds users' names: its repr keeps it on one line.
    log.log(level, "%s step=%s %s %r: %s", jobs, step.key[:12], step.service, step.label, event)


def log_outcome(step: StepEntry) -> None:
    if step.output:
        log_step(step, f"succeeded in {step.seconds:.2f} s")
    elif step.failure:
        log_step(step, f"failed: {step.failure.message!r}", logging.WARNING)
    else:
        log_step(step, "queued again", logging.WARNING)
