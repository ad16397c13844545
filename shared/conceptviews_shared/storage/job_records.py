"""Jobs in the store. A coordinator saves one when it is submitted and again when it has ended."""

import json
import re
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from conceptviews_shared.errors import BadInput, UnknownJob
from conceptviews_shared.messages.base import Job
from conceptviews_shared.messages.sources import BucketPrefix, Upload
from conceptviews_shared.messages.status import JobStatus, StepStatus
from conceptviews_shared.published import Published
from conceptviews_shared.records import Record, nested, some_of
from conceptviews_shared.runtime.logs import log
from conceptviews_shared.storage.store import ROOT, Store

FORMAT = 1
JOB_ID = r"^[0-9a-f]{24}$"
_NAMES_IN_TITLE = 3
_JOBS = f"{ROOT}/jobs"
# A sweep has thousands of steps, which a list of jobs should not have to read.
_STEPS = f"{ROOT}/job-steps"


class JobRecord(Record):
    format: int = FORMAT
    job: dict[str, Any]
    """As JSON. Only the registry knows the kinds of job."""
    status: JobStatus
    idempotency_key: str | None = None

    @classmethod
    def new(cls, job: Job, idempotency_key: str | None = None) -> Self:
        """A queued job. Its id starts with the time, so ids sort by age."""
        job_id = f"{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"
        status = JobStatus(id=job_id, kind=job.kind, title=_title(job), created=datetime.now(UTC))
        return cls(job=job.model_dump(mode="json"), status=status, idempotency_key=idempotency_key)

    def is_for(self, job: Job) -> bool:
        """Whether `job` is this one, sent again. Parsing stamps each bucket prefix anew."""
        if job.kind != self.status.kind:
            return False
        both = job.model_validate(self.job), job
        return len({re.sub(r'"as_of":[^,}]*', "", each.model_dump_json()) for each in both}) == 1

    def with_status(self, **changes: object) -> Self:
        return self.model_copy(update={"status": self.status.model_copy(update=changes)})


def _title(job: Job) -> str:
    """The names of the job's first few inputs."""
    names = []
    for part in nested(job):
        match part:
            case Upload(filename=name) | Published(model=name) | BucketPrefix(prefix=name):
                names.append(name)
    return some_of(names, _NAMES_IN_TITLE)


class _StoredSteps(Record):
    format: int = FORMAT
    steps: list[StepStatus]


@dataclass(frozen=True)
class JobRecords:
    store: Store

    def save(self, record: JobRecord) -> None:
        job_id, steps = record.status.id, record.status.steps
        if steps:
            self._write(f"{_STEPS}/{job_id}", _StoredSteps(steps=steps))
        self._write(f"{_JOBS}/{job_id}", record.with_status(steps=[]))

    def load(self, job_id: str, *, steps: bool = True) -> JobRecord:
        """Raises UnknownJob. Leaving out the steps makes it cheap for a job of any size."""
        if not re.fullmatch(JOB_ID, job_id) or not (fields := self._read(f"{_JOBS}/{job_id}")):
            raise UnknownJob(job_id)
        record = JobRecord.model_validate(fields)
        if steps and (fields := self._read(f"{_STEPS}/{job_id}")):
            return record.with_status(steps=_StoredSteps.model_validate(fields).steps)
        return record

    def ids(self) -> list[str]:
        """Newest first."""
        names = [entry.key.rpartition("/")[2] for entry in self.store.entries(_JOBS)]
        return [name for name in reversed(names) if re.fullmatch(JOB_ID, name)]

    def delete(self, job_id: str) -> None:
        self.store.delete(f"{_STEPS}/{job_id}")
        self.store.delete(f"{_JOBS}/{job_id}")

    def _write(self, key: str, message: Record) -> None:
        self.store.write_bytes(key, message.model_dump_json().encode())

    def _read(self, key: str) -> dict[str, object] | None:
        try:
            fields = json.loads(self.store.read_bytes(key))
        except FileNotFoundError:
            return None
        except ValueError:  # A power cut can leave it empty, which must not stop the other jobs.
            log.warning("%s is damaged, and is passed over", key)
            return None
        if fields["format"] > FORMAT:
            raise BadInput(f"{key}: a newer release of conceptviews wrote this job; upgrade")
        return fields
