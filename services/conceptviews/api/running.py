"""Running any job, here or on a server."""

from pathlib import Path

from conceptviews import wiring
from conceptviews.api.job_files import JobFiles
from conceptviews.api.progress import progress_bars
from conceptviews.api.staging import stage
from conceptviews_shared.messages.jobs import Job
from conceptviews_shared.runtime.settings import Settings
from conceptviews_shared.storage.store import artifact_key


def run_job(
    job: Job, *, server: str | None = None, progress: bool = True, base: Path = Path()
) -> JobFiles:
    """Run a job whose local paths are relative to `base`. Raises BadInput or JobFailed."""
    with progress_bars(progress) as watch:
        if server:
            from conceptviews.api.client import Client

            client = Client(server)
            return client.run_staged(stage(job, client.upload, base), watch)
        settings = Settings()
        files = wiring.run_embedded(stage(job, base=base), settings, watch).files
        store = wiring.local_store(settings)
        return JobFiles(list(files), lambda name: store.open(artifact_key(files[name])))
