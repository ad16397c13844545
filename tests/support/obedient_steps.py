"""A stand-in for the analysis whose "view files" are orders, so a test can hold or fail a step.

    wait FILE    write the process id to FILE.pid, and go on once FILE exists
    refuse TEXT  raise BadInput
    crash        kill the process
    fill         meet a full disk, and blame the input for it
    tell NAME    fail with the value of this environment variable

Each file is one step, and comes back as `NAME/copy.html`.
"""

import json
import os
import time
from pathlib import Path

from conceptviews import wiring
from conceptviews.reporting.analyses import AnalyzeJob
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Outputs
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.runtime.plan import about, each
from conceptviews_shared.runtime.processes import answer_calls
from conceptviews_shared.runtime.steps import StepRunner, step
from conceptviews_shared.settings import Settings


@step("obeying", service="lattice")
def obey(file: Upload, context) -> Outputs:
    order, _, argument = context.store.get_bytes(file.artifact).partition(b" ")
    if order == b"wait":
        gate = Path(argument.decode())
        gate.with_suffix(".draft").write_text(str(os.getpid()))
        gate.with_suffix(".draft").replace(gate.with_suffix(".pid"))
        while not gate.exists():
            context.progress(1, 4)
            time.sleep(0.05)
    if order == b"refuse":
        raise BadInput(f"{file.name}: {argument.decode()}")
    if order == b"tell":
        raise BadInput(os.environ[argument.decode()])
    if order == b"fill":
        try:
            Path("/dev/full").write_text("more")
        except OSError as error:
            raise BadInput(f"{file.name} cannot be unpacked") from error
    if order == b"crash":
        os._exit(3)
    return Outputs(files={f"{file.filename}/copy.html": file.artifact})


@step("summing up", service="reporting")
def sum_up(parts: list[Outputs], context) -> Outputs:
    files = {name: file for part in parts for name, file in part.files.items()}
    result = context.store.put_bytes(json.dumps({"format": 1, "files": len(files)}).encode())
    return Outputs(
        files={**files, "result.json": result, "report.html": next(iter(files.values()))}
    )


async def obedient_plan(job: AnalyzeJob):
    return await sum_up(await each(about(file.filename, obey(file)) for file in job.views))


if __name__ == "__main__":
    answer_calls(StepRunner(wiring.local_store(Settings()), Settings()))
