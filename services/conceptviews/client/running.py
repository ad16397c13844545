"""Running any job, here or on a server."""

import os
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import BinaryIO

from conceptviews import wiring
from conceptviews.client.outputs import JobFiles, check_writable, digests_of_inputs
from conceptviews.client.progress import print_closing, progress_bars
from conceptviews.client.staging import stage
from conceptviews.coordinator.embedded import Watcher
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Job
from conceptviews_shared.messages.sources import BucketPrefix, LocalPath
from conceptviews_shared.records import nested
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.runs import Run


def run_job(
    job: Job, *, server: str | None = None, progress: bool = True, base: Path = Path()
) -> JobFiles:
    """Run a job whose local paths are relative to `base`. Raises BadInput or JobFailed."""
    with progress_bars(progress) as watch:
        if server:
            from conceptviews.client.remote import Remote

            return Remote(server).run(job, watch, base)
        for part in nested(job):
            if isinstance(part, BucketPrefix):
                raise BadInput(f"bucket:{part.prefix}: only a server has a bucket; give --server")
        return _run_here(job, watch, base)


def _run_here(job: Job, watch: Watcher, base: Path) -> JobFiles:
    settings = Settings()
    run = Run(store := wiring.local_store(settings))
    try:
        job = stage(job, base=base)
        run.keep_only(outputs := wiring.run_embedded(job, settings, watch))
    except BaseException:
        run.end()
        raise

    def open_file(name: str) -> BinaryIO:
        return store.path(outputs.files[name]).open("rb")

    weakref.finalize(open_file, run.end)  # Until then, `gc` spares the files.
    inputs = digests_of_inputs(job.model_dump_json().encode())
    return JobFiles(list(outputs.files), open_file, job.kind, inputs)


def run_to_files(targets: Mapping[str, Path | None], job: Job, *, server: str | None) -> JobFiles:
    """Run a job, and save each of its files that has a target. None may replace an input."""
    wanted = {name: target for name, target in targets.items() if target}
    check_targets(wanted.values(), local_inputs(job))
    files = run_job(job, server=server)
    files.save_as(wanted)
    return files


def local_inputs(job: Job) -> list[Path]:
    paths = (part.path for part in nested(job) if isinstance(part, LocalPath))
    return [Path(os.path.expanduser(path)) for path in paths]  # noqa: PTH111, as staging does


def check_targets(targets: Iterable[Path], inputs: Iterable[Path]) -> None:
    taken = dict.fromkeys(map(os.path.realpath, inputs), "an input")
    for target in targets:
        check_writable(target)
        if use := taken.get(path := os.path.realpath(target)):
            raise BadInput(f"{target}: this would overwrite {use}")
        taken[path] = "another output"


def run_into(
    folder: Path, job: Job, *, server: str | None = None, progress: bool = True, base: Path = Path()
) -> Path:
    """Run a job and save its files. Returns the one to open first."""
    check_writable(folder / "result.json")
    files = run_job(job, server=server, progress=progress, base=base)
    files.save(folder)
    if progress and "result.json" in files.names:
        print_closing(files.result())
    return folder / ("report.html" if "report.html" in files.names else "result.json")
