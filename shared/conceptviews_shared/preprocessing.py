"""How a model is fed, as options that people type."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from conceptviews_shared.records import Record

PAIR_SEPARATOR = "\n\u2029\n"
"""Between the two sentences of a pair, which travels as one text. It counts as white space."""
PAIR_COLUMNS = (
    ("text", "text_pair"),
    ("sentence1", "sentence2"),
    ("premise", "hypothesis"),
    ("question1", "question2"),
    ("question", "sentence"),
)
"""The usual names of the columns that hold such a pair."""


def _numbers(value: Any) -> Any:
    """Read `224x224`, `0-255`, `-1..1` and `0.5,0.5,0.5` as people type them."""
    if isinstance(value, str):
        return re.split(r"\s*(?:\.\.|[,;:x×]|to|(?<=\d)-|\s)\s*", value.strip(" ()[]").lower())
    return [value] if isinstance(value, int | float) else value


def _sides(value: Any) -> Any:
    sides = _numbers(value)
    return list(sides) * 2 if isinstance(sides, list | tuple) and len(sides) == 1 else sides


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Side = Annotated[int, Field(ge=1, le=4096)]
_Value = Annotated[float, Field(ge=-1e6, le=1e6)]
_Deviation = Annotated[float, Field(ge=1e-6, le=1e6)]
_PerChannel = Field(min_length=1, max_length=3)


class Preprocessing(Record):
    """From an image to a model's input, in this order. What is unset is as the publisher says."""

    size: Annotated[tuple[Side, Side], BeforeValidator(_sides)] | None = None
    """Height and width."""
    crop: float | None = Field(default=None, ge=0.1, le=1)
    """The share of the short side that a centre crop keeps. With none, the image is stretched."""
    interpolation: (
        Annotated[Literal["nearest", "bilinear", "bicubic", "lanczos"], BeforeValidator(_lower)]
        | None
    ) = None
    channels: Annotated[Literal["rgb", "bgr"], BeforeValidator(_lower)] | None = None
    pixel_range: Annotated[tuple[_Value, _Value], BeforeValidator(_numbers)] | None = None
    """The values of black and of white."""
    mean: Annotated[tuple[_Value, ...], _PerChannel, BeforeValidator(_numbers)] | None = None
    std: Annotated[tuple[_Deviation, ...], _PerChannel, BeforeValidator(_numbers)] | None = None

    @model_validator(mode="after")
    def _keeps_the_picture(self) -> Self:
        if self.pixel_range and self.pixel_range[0] == self.pixel_range[1]:
            raise ValueError("the pixel range needs two different values, such as 0..1")
        return self

    def over(self, defaults: "Preprocessing") -> "Preprocessing":
        """These options, with `defaults` where they are unset."""
        return defaults.model_copy(update=self.model_dump(exclude_none=True))
