"""What each model of a job is called. A name is also the folder of the model's files."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from conceptviews_shared.messages.sources import uploaded
from conceptviews_shared.published import Published
from conceptviews_shared.records import Record

LONGEST_NAME_BYTES = 120
_NOT_IN_FILE_NAMES = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]')
_OUR_FILES = ("report.html", "result.json", "comparison.csv")


def name_models(sources: Sequence[Record], given: Sequence[str | None]) -> list[str]:
    """The given name, or else the file's stem. Equal names are told apart by their folders."""
    paths = [_path(source, name) for source, name in zip(sources, given, strict=True)]
    depths = [1] * len(paths)
    while True:
        names = [_as_folder("-".join(path[-n:])) for path, n in zip(paths, depths, strict=True)]
        uses = Counter(name.casefold() for name in names)
        clashing = [
            index
            for index, name in enumerate(names)
            if uses[name.casefold()] > 1 and _folders_help(paths, index, depths[index])
        ]
        if not clashing:
            return _numbered(names)
        for index in clashing:
            depths[index] += 1


def _path(source: Record, name: str | None) -> tuple[str, ...]:
    if isinstance(source, Published):
        *folders, stem = re.split("[:/]", source.model)
    else:
        file = PurePosixPath(uploaded(source).name)
        folders = [part for part in file.parent.parts if part.strip("./")]
        stem = file.name if uploaded(source).folder else file.stem
    return (*folders, name or stem)


def _folders_help(paths: Sequence[tuple[str, ...]], index: int, depth: int) -> bool:
    """They do not when none is left, or when the same file is given twice."""
    path = paths[index]
    ending = [part.casefold() for part in path[-depth:]]
    rivals = {other for other in paths if [part.casefold() for part in other[-depth:]] == ending}
    return depth < len(path) and len(rivals) > 1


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
