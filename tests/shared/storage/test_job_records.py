import pytest

from conceptviews.registry import parse_job
from conceptviews_shared.errors import BadInput, UnknownJob
from conceptviews_shared.messages.status import StepStatus
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.storage.job_records import JobRecord, JobRecords
from conceptviews_shared.storage.store import ROOT

UPLOAD = {"name": "runs/net.keras", "artifact": {"digest": "0" * 64, "size": 1}}
MODELS = [{"source": UPLOAD}, "keras:ResNet50", "keras:VGG16"]
JOB = {"kind": "analyze", "models": MODELS, "data": "bucket:images"}


def test_a_record_comes_back_as_it_was_saved_and_leaves_nothing_when_deleted(tmp_path):
    records = JobRecords(FolderStore(tmp_path))
    step = StepStatus(key="k", service="lattice", label="counting")
    record = JobRecord.new(parse_job(JOB), "key").with_status(steps=[step])
    records.save(record)
    assert records.load(record.status.id) == record
    assert records.load(record.status.id, steps=False).status.steps == []
    records.delete(record.status.id)
    assert list(records.store.entries(ROOT)) == []
    for job_id in (record.status.id, "../jobs", ""):
        with pytest.raises(UnknownJob):
            records.load(job_id)


def test_a_job_is_titled_by_its_inputs():
    title = JobRecord.new(parse_job(JOB)).status.title
    assert title == "net.keras, keras:ResNet50, keras:VGG16 and 1 more"


def test_a_job_parsed_again_is_the_same_job():
    record = JobRecord.new(parse_job(JOB))
    assert record.is_for(parse_job(JOB))
    assert not record.is_for(parse_job({**JOB, "data": "bucket:others"}))


def test_a_newer_format_is_refused(tmp_path):
    records = JobRecords(FolderStore(tmp_path))
    record = JobRecord.new(parse_job(JOB)).model_copy(update={"format": 2})
    records.save(record)
    with pytest.raises(BadInput, match="a newer release"):
        records.load(record.status.id)
