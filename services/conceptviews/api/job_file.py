"""Jobs written as JSON or YAML."""

import json
from pathlib import Path

import yaml

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.text import decode
from conceptviews_shared.messages.jobs import Job, parse_job

MAX_JOB_BYTES = 2**20


def read_job(path: Path) -> Job:
    try:
        if path.stat().st_size > MAX_JOB_BYTES:
            raise BadInput(f"{path}: a job file may have at most {MAX_JOB_BYTES >> 20} MB")
        text = decode(path.read_bytes(), str(path))
        # YAML would refuse JSON that is indented with tabs.
        fields = json.loads(text) if path.suffix.lower() == ".json" else yaml.safe_load(text)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from error
    except (json.JSONDecodeError, yaml.YAMLError) as error:
        raise BadInput(f"{path}: {' '.join(str(error).split())}") from error
    if not isinstance(fields, dict):
        raise BadInput(f"{path}: a job file holds fields such as `kind: analyze`")
    return parse_job({"kind": "analyze"} | fields, str(path))
