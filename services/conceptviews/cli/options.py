"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report and results.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="Seeds every random choice.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Server = Annotated[
    str | None, typer.Option(metavar="URL", help="Run the job on this conceptviews server.")
]
