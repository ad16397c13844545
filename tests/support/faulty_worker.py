"""A worker whose steps are the real ones, but misbehave for a context with a telling name.

Run with services' names it is the worker, and with none one of its step processes. Each start
of a step is appended to `$FAULTS/runs`.
"""

import json
import os
import signal
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from conceptviews import wiring
from conceptviews.lattice.job.context_messages import CountConcepts
from conceptviews_shared.runtime.processes import answer_calls
from conceptviews_shared.settings import Settings


def misbehave(function, step, context):
    folder = Path(os.environ["FAULTS"])
    name = Path(step.file.name).stem if hasattr(step, "file") else None
    run = {"name": name, "kind": type(step).__name__, "pid": os.getpid(), "worker": os.getppid()}
    with (folder / "runs").open("a") as runs:
        runs.write(json.dumps(run | {"key": step.key()}) + "\n")
    if isinstance(step, CountConcepts):
        if name.startswith("kills-worker"):
            os.kill(os.getppid(), signal.SIGKILL)
        if name.startswith("kills"):
            os.kill(os.getpid(), signal.SIGKILL)
        while name.startswith("held") and not (folder / f"{name}.go").exists():
            context.progress(1, 2)
            time.sleep(0.05)
    if name == "sweep" and not (folder / "sweep.go").exists():
        time.sleep(2)
    return function(step, context)


def steps_of(service):
    return {kind: partial(misbehave, does) for kind, does in wiring.steps_of(service).items()}


if __name__ == "__main__":
    if services := sys.argv[1:]:
        wiring.work(services, Settings(), step_module="tests.support.faulty_worker")
    else:
        answer_calls(replace(wiring.step_runner(Settings()), steps_of=steps_of))
