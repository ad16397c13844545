"""Models that are named, and not uploaded."""

import os
import re
import time
from typing import Any

from pydantic import Field, model_validator

from conceptviews_shared.records import Record

PUBLISHERS = ("keras:", "hf:", "timm:", "torchvision:")
FUNCTION_NAME = r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*"
PUBLISHED_NAME = r"keras:\w+|hf:\w[\w.-]*/\w[\w.-]*(@\w[\w./-]*)?|(timm|torchvision):\w[\w.-]*"
_FIXED = re.compile(r"(keras|torchvision):.*|hf:.*@[0-9a-f]{40}")


class Published(Record):
    """A model that workers download by name, or that a function of the user's makes."""

    model: str = Field(pattern=f"^({PUBLISHED_NAME}|{FUNCTION_NAME})$", max_length=200)
    as_of: float | None = Field(default=None, exclude_if=lambda moment: moment is None)
    """When the job was made, for a name that may come to mean another model."""

    @model_validator(mode="before")
    @classmethod
    def _dated(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and not _FIXED.fullmatch(str(fields.get("model"))):
            return {"as_of": time.time()} | fields
        return fields


def names_a_model(source: str) -> bool:
    return source.startswith(PUBLISHERS) or names_a_function(source)


def names_a_function(source: str) -> bool:
    """And no file, which a name such as `run:best` could also be."""
    fits = re.fullmatch(FUNCTION_NAME, source) and not source.startswith(PUBLISHERS)
    return bool(fits) and not os.path.lexists(source)
