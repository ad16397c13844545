"""`conceptviews lattice`."""

import json
from pathlib import Path
from typing import Annotated, get_args

import typer

from conceptviews.cli.options import AsJson, Fields, Option, Server, job_options, run_job

commands = typer.Typer()

_FILES = "A .cxt, .ctx, .csv, .tsv, .xlsx, .dat, .cex or .json file."


@commands.command()
@job_options(
    Option("--covers", "Count the covering pairs."),
    Option("--basis", "Count the canonical basis's implications."),
    Option("--min-support N", "Only what N objects or more support (0)."),
    Option("--budget N", "The work allowed (200000000: 100 million concepts of 64 attributes)."),
    Option("--clarify", "First drop repeated rows and columns."),
    Option("--reduce", "First drop all reducible rows and columns."),
    Option("--svg FILE", "Draw the line diagram."),
    Option("--max-nodes N", "Draw at most N concepts, the most stable (80)."),
    Option("--all-names", "Draw every name in full, and none as +N."),
    Option("--write-context FILE", "Write the context: .cxt, .csv or .json."),
    Option("--write-lattice FILE", "Write the concepts and covers: .csv, .json or .dot."),
    Option("--write-basis FILE", "Write the canonical basis: .csv or .json."),
    Option("--stability", "Add exact stability to --write-lattice."),
)
def lattice(
    fields: Fields,
    context: Annotated[Path, typer.Argument(metavar="CONTEXT", help=_FILES)],
    as_json: AsJson = False,
    server: Server = None,
) -> None:
    """Count, list and draw the concepts of any formal context."""
    from conceptviews.lattice.job import BasisFormat, ContextFormat, LatticeFormat
    from conceptviews_shared.fca.effort import format_of

    fields.update(kind="lattice", context=context)
    for way in ("clarify", "reduce"):
        if fields.pop(way, False):
            fields["simplify"] = way
    # The job says only what to write, and in which format.
    targets = {}
    if svg := fields.get("svg"):
        fields["svg"], targets["lattice.svg"] = True, Path(svg)
    written = {"context": ContextFormat, "lattice": LatticeFormat, "basis": BasisFormat}
    for what, formats in written.items():
        if path := fields.get(f"write_{what}"):
            fields[f"write_{what}"] = suffix = format_of(Path(path), get_args(formats))
            targets[f"{what}.{suffix}"] = Path(path)
    result = run_job(fields, targets, server)
    counts = {name: count for name, count in result.items() if name not in ("format", "warnings")}
    lines = (f"{name:<13}{count:>14,}" for name, count in counts.items())
    typer.echo(json.dumps(counts) if as_json else "\n".join(lines))
