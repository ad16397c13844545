"""The frozen types that options, results and messages are made of."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from conceptviews_shared.errors import BadInput
from conceptviews_shared.validation import explain_invalid

T = TypeVar("T")
R = TypeVar("R", bound="Record")
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Record(BaseModel):
    """Immutable, strict about unknown fields, and free of NaN, which JSON cannot hold."""

    # Schemas are built on first use, so that a command pays only for the records it makes.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Notice(Record):
    """Something that the reader of a result should know before trusting it."""

    code: str
    message: str


def some_of(things: Iterable[object], most: int = 8) -> str:
    """As in "a, b, c and 7 more"."""
    names = [str(thing)[:200] for thing in things]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def in_turns(lists: Iterable[Iterable[T]]) -> list[T]:
    """The first of each list, then the second of each, and so on, without repeats."""
    return [each for each in dict.fromkeys(chain(*zip_longest(*lists))) if each is not None]


def printable(text: str) -> str:
    """Users' text, such as a class's name, must not break a line or steer a terminal."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else " " for each in text)


def notice_of(code: str, heading: str, things: Iterable[object]) -> list[Notice]:
    """One notice that names a few of the things, or none if there are none."""
    names = some_of(things)
    return [Notice(code=code, message=f"{heading}: {names}.")] if names else []


def nested(value: object) -> Iterator[Record]:
    """Every record in `value`, at any depth, each before those that it holds."""
    if isinstance(value, Record):
        yield value
        value = [field for _, field in value]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from nested(each)


def warned(result: T, notices: Iterable[Notice]) -> T:
    """The result of a public function, whose notices reach its caller as warnings."""
    for notice in notices:
        warnings.warn(notice.message, stacklevel=3)
    return result


class Tabular(ABC):
    """A result that prints as a table, in a terminal and in a notebook."""

    @abstractmethod
    def to_pandas(self) -> Any: ...

    def __repr__(self) -> str:
        return repr(self.to_pandas())

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return self.to_pandas()._repr_html_()


def validated(kind: type[R], **values: object) -> R:
    """A record of a public function's arguments."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise BadInput(explain_invalid(error)) from error
