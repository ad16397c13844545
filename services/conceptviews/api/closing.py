"""A finished job's findings and warnings, on standard error."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console

from conceptviews_shared.records import printable


def print_closing(result: Mapping[str, Any]) -> None:
    """`result` is the content of any job's `result.json`. Warnings come last, to be seen."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    models = result.get("models", [])

    def say(text: str, style: str = "") -> None:
        console.print(printable(text), style=style)

    def about(name: str | None) -> str:
        return f"{name}: " if name and models[1:] else ""

    for place, finding in enumerate(result.get("findings", []), start=1):
        say("")
        say(f"{place}. {about(finding['model'])}{finding['text']}", "bold")
        for line in filter(None, (finding["sureness"], finding["advice"])):
            say(f"   {line}")
    if result.get("findings"):
        say("")
    for part in (*models, result.get("comparison") or {}, result):
        for warning in part.get("warnings", []):
            say(f"warning: {about(part.get('name'))}{warning['message']}", "yellow")
