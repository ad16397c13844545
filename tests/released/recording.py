"""Calls of the steps that have a version, with their outputs, in `steps.zip`. To record again:

python -m tests.released.recording

It refuses while a step gives another output under its old version.
"""

import json
import os
import sys
import zipfile
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from conceptviews.client.staging import stage
from conceptviews.registry import job_types, parse_job, plan_of
from conceptviews_shared.messages.base import Call
from conceptviews_shared.runtime.plan import JobProgress
from conceptviews_shared.runtime.steps import STEPS, StepRunner
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.storage.garbage import reachable, references
from tests.released.outputs import differences
from tests.support.analyses import saved, small_view
from tests.support.extraction import BLUE, GREEN, RED, colour_model, write_images
from tests.support.naming import colour_siglip, tinted

RECORDING = Path(__file__).with_name("steps.zip")
COMMAND = "python -m tests.released.recording"
NEED_THE_HUB = {"fetch_image_text"}


def versions():
    """Of each of the product's steps that has one."""
    job_types()
    ours = [s for s in STEPS.values() if s.function.__module__.startswith("conceptviews.")]
    return {step.function.__name__: step.version for step in ours if step.version}


def tiny_jobs():
    """Between them they take every such step. Their inputs are written into the current folder."""
    write_images(Path("swatches"), {"red": RED, "green": GREEN, "blue": BLUE}, count=5, side=8)
    yield {"kind": "audit", "models": [colour_model(Path("colours.onnx"))], "data": "swatches"}
    view, images = tinted(objects=60)
    view.save("tinted.npz")
    Path("words.txt").write_text("red | green | blue\n")
    naming = {"model": colour_siglip(Path("siglip")), "vocabulary": "words.txt"}
    data = saved(Path("tints.npz"), {"x": images})
    yield {"kind": "analyze", "views": ["tinted.npz"], "data": data, "naming": naming}
    view = small_view(objects=60)
    rows = saved(Path("rows.npz"), {"x": view["activations"], "y": view["labels"]})
    yield {"kind": "train", "data": rows, "neurons": 4, "schedule": {"epochs": 1}}


def run(call, store):
    return StepRunner(store, Settings()).run(call, lambda progress: None)


def record(recording, jobs):
    """`jobs` name files in the current folder."""
    store, calls = FolderStore(Settings().home), []
    for job in jobs:
        progress = JobProgress(plan_of(stage(parse_job(job))), store, look_in_store=False)
        while ready := progress.advance():
            for call in ready:
                progress.finish(call.key, output := run(call, store))
                if call.kind in versions():
                    calls.append({"call": call.model_dump(), "output": dict(output)})
    listed = json.dumps(calls, indent=1)
    named = [*references(json.dumps([each["output"] for each in calls]).encode())]
    named += references("".join(each["call"]["fields"] for each in calls).encode())
    with zipfile.ZipFile(recording, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("calls.json", listed)
        for artifact in reachable(store, named):
            archive.writestr(artifact.digest, store.get_bytes(artifact))


def replay(recording, folder):
    """Each step whose present version was recorded, with the ways in which its output differs."""
    store, found = FolderStore(folder), {}
    with zipfile.ZipFile(recording) as archive:
        for name in archive.namelist():
            store.put_bytes(archive.read(name))
        calls = json.loads(archive.read("calls.json"))
    for each in calls:
        call = Call(**each["call"])
        if call.version == versions().get(call.kind):
            module = STEPS[call.service, call.kind].function.__module__
            output = run(call.model_copy(update={"module": module}), store)
            found.setdefault(call.kind, []).extend(differences(each["output"], dict(output), store))
    return found


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["CONCEPTVIEWS_HOME"] = str(Path(scratch, "home"))
        earlier = replay(RECORDING, Path("replayed")) if RECORDING.exists() else {}
        if changed := {kind: found[0] for kind, found in earlier.items() if found}:
            sys.exit(f"First raise the versions of these steps: {changed}")
        record(RECORDING, tiny_jobs())
