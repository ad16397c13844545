"""What each model of a job is called. A name is also the folder of the model's files."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from conceptviews.extraction.models.network import is_torch
from conceptviews_shared.messages.sources import Resource, Upload
from conceptviews_shared.messages.views import ModelInput, Predictions, ViewSource
from conceptviews_shared.published import Published

LONGEST_NAME_BYTES = 120
_NOT_IN_FILE_NAMES = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]')
_OUR_FILES = ("report.html", "result.json", "comparison.csv")


def name_models(sources: Sequence[ViewSource], given: Sequence[str | None]) -> list[str]:
    """The given name, or else the file's stem. Equal names are told apart by their folders."""
    paths = [_path(source, name) for source, name in zip(sources, given, strict=True)]
    return _numbered([_as_folder("-".join(_unique_ending(path, paths))) for path in paths])


def model_name(model: Any) -> str:
    """What a model in memory, or anything else with a `name`, is called."""
    return type(model).__name__ if is_torch(model) else model.name


def _path(one: ViewSource, name: str | None) -> tuple[str, ...]:
    source: Any = one.table if isinstance(one, Predictions) else one
    if isinstance(one, ModelInput):
        source = one.weights or one.source
        source = source.value if isinstance(source, Resource) else source
    if isinstance(source, Published):
        *folders, stem = re.split("[:/]", source.model)
    elif isinstance(source, Upload):
        file = PurePosixPath(source.name)
        folders = [part for part in file.parent.parts if part.strip("./")]
        stem = file.name if source.folder else file.stem
    else:
        folders, stem = [], model_name(source)
    return (*folders, name or stem)


def _unique_ending(path: tuple[str, ...], paths: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The fewest last parts that tell a path from the others. The same file is no other."""
    for depth in range(1, len(path)):
        endings = {other: [part.casefold() for part in other[-depth:]] for other in paths}
        if [*endings.values()].count(endings[path]) == 1:
            return path[-depth:]
    return path


def _as_folder(name: str) -> str:
    safe = _NOT_IN_FILE_NAMES.sub("_", name).encode(errors="replace")[-LONGEST_NAME_BYTES:]
    return safe.decode(errors="ignore").strip(". ") or "model"


def _numbered(names: Sequence[str]) -> list[str]:
    """Unique on file systems that ignore letter case, too."""
    taken, unique = set(_OUR_FILES), []
    for name in names:
        candidate, number = name, 1
        while candidate.casefold() in taken:
            number += 1
            candidate = f"{name}-{number}"
        taken.add(candidate.casefold())
        unique.append(candidate)
    return unique
