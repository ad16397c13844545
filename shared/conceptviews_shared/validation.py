"""Pydantic's errors, as the fields that a user wrote and what is wrong with each."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails

_SHOWN = 5
_LONGEST_QUOTE = 60
# Among the fields' names, Pydantic notes which member of a union it tried.
_TYPE_NAME = re.compile(r"[A-Z]\w*|bool|int|float|str|.*[\[-].*")
_UNKNOWN_FIELD = "extra_forbidden"
_WORDING = {
    _UNKNOWN_FIELD: "there is no such field",
    "float_parsing": "Input should be a number",
    "int_parsing": "Input should be a whole number",
    "model_type": "Input should be a set of named fields",
    "string_unicode": "Input should be valid UTF-8",
}


class FieldError(NamedTuple):
    field: tuple[str | int, ...]
    """Empty where the fault is the whole message's."""
    cause: str

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.field))}: {self.cause}" if self.field else self.cause


def field_errors(errors: Iterable[ErrorDetails], kinds: Collection[str] = ()) -> list[FieldError]:
    """One for each of the first few faulty fields. A leading tag among `kinds` is no field."""
    found = []
    for _, of_union in groupby(errors, lambda error: error["loc"][: _member_place(error)]):
        for field, of_field in groupby(_of_nearest_members(list(of_union)), _field):
            untagged = field[1:] if field and field[0] in kinds else field
            found.append(FieldError(untagged, _cause(list(of_field))))
        if len(found) >= _SHOWN:
            break
    return found[:_SHOWN]


def _is_member(error: ErrorDetails, place: int) -> bool:
    part = error["loc"][place]
    users_own = error["type"] == _UNKNOWN_FIELD and place == len(error["loc"]) - 1
    return isinstance(part, str) and bool(_TYPE_NAME.fullmatch(part)) and not users_own


def _member_place(error: ErrorDetails) -> int:
    places = range(len(error["loc"]))
    return next((place for place in places if _is_member(error, place)), len(places))


def _field(error: ErrorDetails) -> tuple[str | int, ...]:
    field = tuple(part for at, part in enumerate(error["loc"]) if not _is_member(error, at))
    return field[:-1] if _lacks_a_value(error) else field


def _lacks_a_value(error: ErrorDetails) -> bool:
    return error["type"] == "missing" and any(isinstance(last, int) for last in error["loc"][-1:])


def _of_nearest_members(errors: Sequence[ErrorDetails]) -> list[ErrorDetails]:
    """Of a union's members, the user meant those that know most of the fields given."""
    members = [list(of) for _, of in groupby(errors, lambda e: e["loc"][: _member_place(e) + 1])]
    unknown = [sum(error["type"] == _UNKNOWN_FIELD for error in member) for member in members]
    nearest = (member for member, n in zip(members, unknown, strict=True) if n == min(unknown))
    return [error for member in nearest for error in member]


def _cause(errors: Sequence[ErrorDetails]) -> str:
    """Several errors of one field are a union's alternatives."""
    first, *others = dict.fromkeys(map(_wording, errors))
    cause = ", or ".join([first, *(other.removeprefix("Input should be ") for other in others)])
    given = errors[0].get("input")
    if cause.startswith("Input should") and isinstance(given, str | int | float):
        is_number = errors[0]["type"].startswith(("greater_than", "less_than"))
        return f"{cause}, not {(str if is_number else repr)(given)[:_LONGEST_QUOTE]}"
    return cause


def _wording(error: ErrorDetails) -> str:
    if _lacks_a_value(error):
        return "too few values"
    if error["type"] == "union_tag_not_found":
        return "a job needs its `kind`, such as analyze"
    if error["type"] == "union_tag_invalid":
        return f"`kind` should be one of {error['ctx']['expected_tags']}"
    if error["type"] in ("too_short", "too_long"):
        bound = error["ctx"].get("max_length")
        return f"give at most {bound:,}" if bound else f"give at least {error['ctx']['min_length']}"
    return _WORDING.get(error["type"]) or error["msg"].removeprefix("Value error, ")


def explain_invalid(error: ValidationError, kinds: Collection[str] = ()) -> str:
    """Pydantic's errors as `field: cause`, without its links and type names."""
    return "; ".join(map(str, field_errors(error.errors(), kinds)))
