"""A worker whose steps are the real ones, but misbehave for a context with a telling name.

Run with services' names it is the worker, and with none one of its step processes. Each start
of a step is appended to `$FAULTS/runs`.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

from conceptviews import wiring
from conceptviews_shared.runtime.processes import answer_calls
from conceptviews_shared.runtime.steps import Step
from conceptviews_shared.settings import Settings


def misbehave(step, call, context, run_step=Step.run):
    folder, fields = Path(os.environ["FAULTS"]), json.loads(call.fields)
    file = fields.get("search", fields).get("file")
    name = file and Path(file["name"]).stem
    run = {"name": name, "kind": call.kind, "pid": os.getpid(), "worker": os.getppid()}
    with (folder / "runs").open("a") as runs:
        runs.write(json.dumps(run | {"key": call.key}) + "\n")
    if call.kind == "count_concepts":
        if name.startswith("kills-worker"):
            os.kill(os.getppid(), signal.SIGKILL)
        if name.startswith("kills"):
            os.kill(os.getpid(), signal.SIGKILL)
        while name.startswith("held") and not (folder / f"{name}.go").exists():
            context.progress(1, 2)
            time.sleep(0.05)
    if name == "sweep" and not (folder / "sweep.go").exists():
        time.sleep(2)
    return run_step(step, call, context)


if __name__ == "__main__":
    if services := sys.argv[1:]:
        wiring.work(services, Settings(), step_module="tests.support.faulty_worker")
    else:
        Step.run = misbehave
        answer_calls(wiring.step_runner(Settings()))
