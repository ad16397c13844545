"""What every step gave on tiny jobs, in `steps.zip`. To record again:

python -m tests.released.recording

It refuses while a step gives another output under its old version.
"""

import json
import os
import sys
import zipfile
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from conceptviews.client.staging import stage
from conceptviews.registry import SERVICES, parse_job, plan_of, steps_of
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.runtime.plan import Replayer
from conceptviews_shared.runtime.steps import StepRunner
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.storage.store import ROOT
from tests.released.outputs import differences
from tests.released.tiny_jobs import UNREACHED, tiny_jobs

RECORDING = Path(__file__).with_name("steps.zip")
COMMAND = "python -m tests.released.recording"


@dataclass
class Run:
    """Jobs, run in this process beside the outputs that were recorded under their steps' keys."""

    store: FolderStore
    recorded: dict = field(default_factory=dict)
    outputs: dict = field(default_factory=dict)
    kinds: dict = field(default_factory=dict)
    changed: list = field(default_factory=list)

    def follow(self, job):
        replayer = Replayer(plan_of(parse_job(job)), self.store)
        while (frontier := replayer.advance(self.outputs.get)).outputs is None:
            for call in frontier.calls:
                if call.key not in self.outputs:
                    self.kinds[call.key] = f"{call.service}.{call.kind}"
                    self.outputs[call.key] = self._output(call)

    def _output(self, call):
        new = StepRunner(steps_of, self.store, Settings()).run(call, lambda progress: None)
        old = self.recorded.get(call.key, dict(new))
        if difference := next(differences(old, dict(new), self.store), None):
            self.changed.append(f"{self.kinds[call.key]}, version {call.version}: {difference}")
            return new
        # With the recorded bytes as their input, the later steps keep their keys on any processor.
        return Artifact(**old)

    def kinds_without(self, keys):
        known = {f"{name}.{step.__name__}" for name in SERVICES for step in steps_of(name)}
        covered = {kind for key, kind in self.kinds.items() if key in keys}
        return sorted(known - covered - UNREACHED.keys())


def replay(recording, folder):
    store = FolderStore(folder)
    with zipfile.ZipFile(recording) as archive:
        for name in archive.namelist():
            store.put_bytes(archive.read(name))
        index = json.loads(archive.read("index.json"))
    run = Run(store, index["outputs"])
    for job in index["jobs"]:
        run.follow(job)
    return run


def record(recording, jobs):
    """`jobs` name files in the current folder. The local store must be empty."""
    staged = [stage(parse_job(job)).model_dump(mode="json") for job in jobs]
    run = Run(store := FolderStore(Settings().home))
    for job in staged:
        run.follow(job)
    index = {"jobs": staged, "outputs": {key: dict(each) for key, each in run.outputs.items()}}
    with zipfile.ZipFile(recording, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("index.json", json.dumps(index, indent=1))
        for entry in store.entries(f"{ROOT}/artifacts"):
            archive.writestr(Path(entry.key).name, store.read_bytes(entry.key))
    return run


def main():
    if RECORDING.exists() and (changed := replay(RECORDING, Path("replayed")).changed):
        sys.exit("\n".join(["First raise the versions of these steps:", *changed]))
    run = record(RECORDING, tiny_jobs())
    print(f"{RECORDING}: {len(run.outputs)} steps, {RECORDING.stat().st_size:,} bytes")
    if missing := run.kinds_without(run.outputs):
        sys.exit(f"No job in tests/released/tiny_jobs.py takes these steps: {', '.join(missing)}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["CONCEPTVIEWS_HOME"] = str(Path(scratch, "home"))
        main()
