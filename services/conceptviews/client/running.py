"""Running any job, here or on a server."""

import os
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, TypeVar

from conceptviews import wiring
from conceptviews.client.outputs import (
    JobFiles,
    OutputFolder,
    check_not_inputs,
    check_targets,
    digests_of_inputs,
)
from conceptviews.client.progress import print_closing, progress_bars
from conceptviews.client.staging import stage
from conceptviews.coordinator.embedded import Watcher
from conceptviews.extraction.steps.names import model_name
from conceptviews.registry import plan_of
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Job
from conceptviews_shared.messages.sources import BucketPrefix, LocalPath, Resource
from conceptviews_shared.published import Published
from conceptviews_shared.records import nested
from conceptviews_shared.runtime.plan import Plan
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.garbage import Run
from conceptviews_shared.storage.store import Store
from conceptviews_shared.views.view_file import stored_name

T = TypeVar("T")
_FILES_OF_KIND = {
    "analyze": ("comparison.csv",),
    "diff": ("summary.md", "changes.csv", "checks.csv", "features.csv", "slices.csv"),
}
_FILES_OF_A_MODEL = ("view.npz", "slices.csv", "suspect_labels.csv", "scores.csv", "features.csv")


def run_job(
    job: Job, *, server: str | None = None, progress: bool = True, base: Path = Path()
) -> JobFiles:
    """Run a job whose local paths are relative to `base`. Raises BadInput or JobFailed."""
    with progress_bars(progress) as watch:
        if not server:
            return _run_here(job, watch, base)
        from conceptviews.client.remote import Remote

        remote = Remote(server)
        if any(isinstance(part, Resource) for part in nested(job)):
            from conceptviews.client.own_models import after_own_steps

            job = after_own_steps(job, remote, watch)
        return remote.wait(remote.submit(job, watch, base), watch)


def run_in_this_process(plan: Plan[T], store: Store, progress: bool) -> T:
    """What a plan returns, with every step run by the caller."""
    with progress_bars(progress, with_times=False) as watch:
        return replace(wiring.embedded_runner(Settings(), "all"), store=store).run(plan, watch)


def _run_here(job: Job, watch: Watcher, base: Path) -> JobFiles:
    for part in nested(job):
        if isinstance(part, BucketPrefix):
            raise BadInput(f"bucket:{part.prefix}: only a server has a bucket; give --server")
    runner = wiring.embedded_runner(Settings())
    run = Run(store := runner.store)
    try:
        job = stage(job, base=base, store=store)
        run.keep_only(outputs := runner.run(plan_of(job), watch))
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


def check_folder(folder: Path, job: Job, base: Path = Path()) -> None:
    """Refuse, before the work starts, a job that would replace an input or a user's own file.

    Only the finished job knows all its files, so saving checks them again.
    """
    output, models = OutputFolder(folder), list(_model_names(job, base)) if folder.is_dir() else []
    # Models of one name get their folders' names in front.
    places = [
        each.name
        for each in (folder.iterdir() if models else ())
        if any(f"-{each.name}".endswith(f"-{model}") for model in models)
    ]
    names = ["result.json", "report.html", *_FILES_OF_KIND.get(job.kind, ())]
    if job.kind in ("analyze", "audit"):
        names += [f"{place}/{name}" for place in places for name in _FILES_OF_A_MODEL]
    names += [
        name
        for name, written in output.files.items()
        if written.kind == job.kind and name.rpartition("/")[0] in ("", *places)
    ]
    # A view that is analysed again is written as it was read, which saving will see.
    inputs = [base / path for path in local_inputs(job) if path.name != "view.npz"]
    check_not_inputs([folder / name for name in names], inputs)
    for name in dict.fromkeys(names):
        output.check(name)


def _model_names(job: Job, base: Path) -> Iterator[str]:
    for model in getattr(job, "models", ()):
        source = model.weights or model.source
        source = source.value if isinstance(source, Resource) else source
        if isinstance(source, LocalPath | Published):
            named = source.path if isinstance(source, LocalPath) else source.model.replace(":", "/")
        else:
            named = model_name(source)
        yield from filter(None, (model.name, Path(named).stem, Path(named).name))
    yield from (Path(getattr(each, "path", "")).stem for each in getattr(job, "predictions", ()))
    for view in getattr(job, "views", ()):
        if isinstance(view, LocalPath) and (path := base / view.path).is_file():
            yield stored_name(path, view.path, Settings(), None) or path.stem


def run_into(folder: Path, job: Job, *, server: str | None = None, base: Path = Path()) -> Path:
    """Run a job and save its files. Returns the one to open first."""
    check_folder(folder, job, base)
    files = run_job(job, server=server, base=base)
    files.save(folder)
    print_closing(files.result())
    return folder / ("report.html" if "report.html" in files.names else "result.json")
