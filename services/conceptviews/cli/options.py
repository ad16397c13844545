"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report and results.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="Seeds every random choice.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Server = Annotated[
    str | None, typer.Option(metavar="URL", help="Run the job on this conceptviews server.")
]


def option(metavar: str, help: str, panel: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=panel)


def given(**fields: object) -> dict[str, object]:
    """Without the options that were left out, so that defaults stand in the messages alone."""
    return {name: value for name, value in fields.items() if value is not None}
