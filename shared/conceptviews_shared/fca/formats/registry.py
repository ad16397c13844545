"""The formats of contexts, by their files' suffixes."""

import warnings
from collections.abc import Callable
from pathlib import Path, PurePath

from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.formats import burmeister, conexp, cross_table, fimi
from conceptviews_shared.fca.formats.source import Source

READERS: dict[str, Callable[[Source], FormalContext]] = {
    "cxt": burmeister.read,
    "ctx": burmeister.read,
    "csv": cross_table.read,
    "tsv": cross_table.read,
    "txt": cross_table.read,
    "xlsx": cross_table.read,
    "dat": fimi.read,
    "cex": conexp.read_xml,
    "json": conexp.read_json,
}
WRITERS: dict[str, Callable[[FormalContext], bytes]] = {
    "cxt": burmeister.write,
    "csv": cross_table.write,
    "json": conexp.write_json,
}


def read_context(
    path: Path, name: str, notify: Callable[[str], object] = warnings.warn
) -> FormalContext:
    """Read the file at `path`, which the user knows as `name`."""
    source = Source(path, name, notify)
    if reader := READERS.get(PurePath(name).suffix[1:].lower()):
        return reader(source)
    raise source.error(f"a context's file ends in one of .{', .'.join(READERS)}")
