"""Jobs written as JSON or YAML."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from conceptviews.registry import parse_job
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.text import decode
from conceptviews_shared.messages.base import Job

MAX_JOB_BYTES = 2**20


def read_job(path: Path) -> Job:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_JOB_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from error
    if len(content) > MAX_JOB_BYTES:
        raise BadInput(f"{path}: a job file may have at most {MAX_JOB_BYTES >> 20} MB")
    text = decode(content, str(path))
    try:
        if path.suffix.lower() == ".json":  # YAML would refuse JSON that is indented with tabs.
            fields = json.loads(text, object_pairs_hook=_json_object)
        else:
            fields = yaml.load(text, _SafeLoader)
        if not isinstance(fields, dict):
            raise BadInput("a job file holds fields such as `kind: analyze`")
        return parse_job({"kind": "analyze"} | fields)
    except (ValueError, yaml.YAMLError) as error:
        raise BadInput(f"{path}: {' '.join(str(error).split())}") from error
    except RecursionError as error:
        raise BadInput(f"{path}: its fields are nested too deeply") from error


class _SafeLoader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> Any:
        node = super().compose_mapping_node(anchor)
        _refuse_repeats(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        return node


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _refuse_repeats(name for name, _ in pairs)
    return dict(pairs)


def _refuse_repeats(names: Iterable[str]) -> None:
    """Both parsers would keep the last, and so drop a model or a table without a word."""
    for name, count in Counter(names).items():
        if count > 1:
            raise BadInput(f"`{name}` is given twice; for several values, write a list")
