"""`conceptviews run`"""

from pathlib import Path
from typing import Annotated

import typer

from conceptviews.cli import options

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

    typer.echo(run_into(out, read_job(job), server=server, base=job.parent))
