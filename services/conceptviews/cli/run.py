"""`conceptviews run`"""

from pathlib import Path
from typing import Annotated

import typer

from conceptviews.cli import options
from conceptviews.cli.diff import exit_on_regression

commands = typer.Typer()


@commands.command()
def run(
    job: Annotated[Path, typer.Argument(metavar="JOB", help="A job file, JSON or YAML.")],
    out: options.Out,
    server: options.Server = None,
) -> None:
    """Run a job file. Paths in it are relative to the file."""
    from conceptviews.api.job_file import read_job
    from conceptviews.api.running import run_into

    asked = read_job(job)
    typer.echo(run_into(out, asked, server=server, base=job.parent))
    if asked.kind == "diff":
        exit_on_regression(out)
