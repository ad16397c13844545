"""Running any job, here or on a server."""

from pathlib import Path

from conceptviews import wiring
from conceptviews.api.job_files import JobFiles, check_writable
from conceptviews.api.progress import progress_bars
from conceptviews.api.staging import stage
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.jobs import Job
from conceptviews_shared.messages.nesting import nested
from conceptviews_shared.messages.sources import BucketPrefix
from conceptviews_shared.runtime.settings import Settings
from conceptviews_shared.storage.garbage import in_use
from conceptviews_shared.storage.store import artifact_key


def run_job(
    job: Job, *, server: str | None = None, progress: bool = True, base: Path = Path()
) -> JobFiles:
    """Run a job whose local paths are relative to `base`. Raises BadInput or JobFailed."""
    with progress_bars(progress) as watch:
        if server:
            from conceptviews.api.remote import Remote

            return Remote(server).run(job, watch, base)
        for part in nested(job):
            if isinstance(part, BucketPrefix):
                raise BadInput(f"bucket:{part.prefix}: only a server has a bucket; give --server")
        settings = Settings()
        store = wiring.local_store(settings)
        with in_use(store):
            files = wiring.run_embedded(stage(job, base=base), settings, watch).files
        return JobFiles(list(files), lambda name: store.open(artifact_key(files[name])))


def run_into(
    folder: Path, job: Job, *, server: str | None = None, progress: bool = True, base: Path = Path()
) -> Path:
    """Run a job and save its files. Returns the one to open first."""
    check_writable(folder / "result.json")
    files = run_job(job, server=server, progress=progress, base=base)
    files.save(folder)
    return folder / ("report.html" if "report.html" in files.names else "result.json")
