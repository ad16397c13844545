"""Heat maps: which ones a report asks for, and what a second pass of the model gives."""

from typing import Annotated, Literal

from pydantic import Field

from conceptviews_shared.records import Record

Method = Literal["exact", "gradient", "occlusion"]
MappedObjects = Annotated[int, Field(ge=0, le=100_000)]
MAPPED_OBJECTS = 600


class ShownFeature(Record):
    """A feature that a section shows by some objects."""

    name: str
    """What the section gives to the macro `examples` as `heat`."""
    direction: int | list[float]
    """A neuron's number, or a weight for each neuron."""
    rows: list[int]


class HeatMap(Record):
    values: list[list[float]]
    """From 0 to 1 at the peak: a grid over a picture, or one row with a value for each piece."""
    pieces: list[str] = Field(default_factory=list)
    """Joined, they are the part of a text around its peak."""


class HeatMaps(Record):
    method: Method | None = None
    maps: dict[str, dict[int, HeatMap]] = Field(default_factory=dict)
    """By a feature's name and a row, the most wanted first."""
