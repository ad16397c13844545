"""What a caller may ask of a lattice."""

from collections.abc import Collection
from pathlib import PurePath
from typing import Annotated

from pydantic import Field

from conceptviews_shared.errors import BadInput

MAX_NODES = 300
MAX_BUDGET = 10**15
MAX_SUPPORT = 10**12
Budget = Annotated[int, Field(ge=1, le=MAX_BUDGET)]
Support = Annotated[int, Field(ge=0, le=MAX_SUPPORT)]
NodeLimit = Annotated[int, Field(ge=2, le=MAX_NODES)]


def format_of(path: PurePath, formats: Collection[str]) -> str:
    """Which of `formats` the name of an output asks for."""
    if (suffix := path.suffix[1:].lower()) not in formats:
        raise BadInput(f"{path}: this file's name must end in one of .{', .'.join(formats)}")
    return suffix
