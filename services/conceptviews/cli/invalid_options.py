"""Options and settings are checked by the messages that they become. This names them as typed."""

from typing import Any

from pydantic import ValidationError

from conceptviews.registry import job_types
from conceptviews_shared.validation import FieldError, field_errors

# Any other field is spelled like its option.
_OPTION_OF = {
    "budget": "lattice_budget",
    "depth": "rule_depth",
    "group": "group_column",
    "ignore": "ignore_column",
    "label": "label_column",
    "models": "model",
    "object": "object_column",
    "pairs": "pair",
    "prediction": "prediction_column",
    "score": "score_column",
    "search": "rule_search",
    "size": "image_size",
    "solver": "gw_solver",
    "text": "text_column",
    "views": "view",
}


def explain_options(error: ValidationError, command: Any) -> str:
    """`command` is the one that ran, or its group."""
    found = field_errors(error.errors(), job_types())
    if error.title == "Settings":
        return "; ".join(f"CONCEPTVIEWS_{str(one.field[0]).upper()}: {one.cause}" for one in found)
    commands = getattr(command, "commands", {"": command}).values()
    options = {option.name: option for each in commands for option in each.params}
    # One cause for each option is enough, though it may fill many fields.
    by_name = dict(_as_typed(finding, options) for finding in reversed(found))
    lines = (f"{name}: {cause}" if name else cause for name, cause in reversed(by_name.items()))
    return "; ".join(lines)


def _as_typed(finding: FieldError, options: dict[str, Any]) -> tuple[str, str]:
    names = [part for part in finding.field if isinstance(part, str) and part != "source"]
    field = names[-1] if names else ""
    option = options.get(field) or options.get(_OPTION_OF.get(field, ""))
    if option is None:
        return field, finding.cause
    has_form = any(mark in (option.metavar or "") for mark in ("..", ",", "x"))
    return option.opts[0], finding.cause + (f" (write it as {option.metavar})" if has_form else "")
