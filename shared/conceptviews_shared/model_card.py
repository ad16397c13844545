"""What `train` records inside a `.keras` file, beside the members that Keras reads."""

import zipfile
import zlib
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from conceptviews_shared.errors import BadInput
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.published import Published
from conceptviews_shared.records import Record

CARD_MEMBER = "conceptviews.json"
BACKBONE_MEMBER = "backbone"
_MAX_CARD_BYTES = 2**26


class Embedded(Record):
    """The backbone's own file, byte for byte, in the member `BACKBONE_MEMBER`."""

    filename: str = Field(min_length=1, max_length=255)
    folder: bool = False
    """Whether the member is a folder's content, packed as a zip file."""


class Backbone(Record):
    """The model whose object view is the network's input."""

    source: Published | Embedded
    preprocessing: Preprocessing = Preprocessing()
    """How the user asked for the backbone to be fed."""
    layer: str | None = None
    at: str | None = Field(default=None, exclude_if=lambda at: at is None)


class ModelCard(Record):
    """With no backbone, a network takes arrays as they are, and images as RGB from 0 to 255.

    Whatever else it does to its input is done by its own layers.
    """

    format: Literal[1] = 1
    classes: list[str]
    """In the order of the network's outputs."""
    backbone: Backbone | None = None


def read_card(model: Path, name: str) -> ModelCard | None:
    """The card of the model file that the user calls `name`, if it has one."""
    if not zipfile.is_zipfile(model):
        return None
    try:
        with zipfile.ZipFile(model) as archive:
            if CARD_MEMBER not in archive.namelist():
                return None
            with archive.open(CARD_MEMBER) as member:
                return ModelCard.model_validate_json(member.read(_MAX_CARD_BYTES))
    # zipfile raises RuntimeError for a password or an unknown compression.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise BadInput(f"{name}: its {CARD_MEMBER} cannot be unpacked ({error})") from error
    except ValidationError as error:
        newer = any(finding["loc"] == ("format",) for finding in error.errors())
        cause = "comes from a newer conceptviews: upgrade to read it" if newer else "is damaged"
        raise BadInput(f"{name}: its {CARD_MEMBER} {cause}") from error
