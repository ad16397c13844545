"""`conceptviews lattice`."""

import json
import os
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from conceptviews.cli.options import AsJson, Server
from conceptviews_shared.errors import BadInput

commands = typer.Typer()


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


@commands.command()
def lattice(
    context: Annotated[
        Path,
        typer.Argument(
            metavar="CONTEXT", help="A .cxt, .ctx, .csv, .tsv, .xlsx, .dat, .cex or .json file."
        ),
    ],
    covers: Annotated[bool, typer.Option("--covers", help="Count the covering pairs.")] = False,
    basis: Annotated[
        bool, typer.Option("--basis", help="Count the canonical basis's implications.")
    ] = False,
    min_support: Annotated[
        int, typer.Option(metavar="N", min=0, help="Only what N objects or more support.")
    ] = 0,
    budget: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="The work allowed. The default, 200000000, reaches 100 million concepts "
            "of 64 attributes.",
        ),
    ] = None,
    clarify: Annotated[
        bool, typer.Option("--clarify", help="First drop repeated rows and columns.")
    ] = False,
    reduce: Annotated[
        bool, typer.Option("--reduce", help="First drop all reducible rows and columns.")
    ] = False,
    svg: Annotated[Path | None, _file("Draw the line diagram.")] = None,
    max_nodes: Annotated[
        int, typer.Option(metavar="N", help="Draw at most N concepts, the most stable.")
    ] = 80,
    write_context: Annotated[Path | None, _file("Write the context: .cxt, .csv or .json.")] = None,
    write_lattice: Annotated[
        Path | None, _file("Write the concepts and covers: .csv, .json or .dot.")
    ] = None,
    write_basis: Annotated[Path | None, _file("Write the canonical basis: .csv or .json.")] = None,
    stability: Annotated[
        bool, typer.Option("--stability", help="Add exact stability to --write-lattice.")
    ] = False,
    as_json: AsJson = False,
    server: Server = None,
) -> None:
    """Count, list and draw the concepts of any formal context."""
    from conceptviews.api.job_files import check_writable
    from conceptviews.api.running import run_job
    from conceptviews_shared.messages import lattice as messages

    fields: dict[str, Any] = {} if budget is None else {"budget": budget}
    targets = {"lattice.svg": svg} if svg else {}
    for what, path, formats in (
        ("context", write_context, messages.ContextFormat),
        ("lattice", write_lattice, messages.LatticeFormat),
        ("basis", write_basis, messages.BasisFormat),
    ):
        if path:
            fields[f"write_{what}"] = suffix = messages.format_of(path, get_args(formats))
            targets[f"{what}.{suffix}"] = path
    taken = {os.path.realpath(context)}
    for path in targets.values():
        check_writable(path)
        if os.path.realpath(path) in taken:
            raise BadInput(f"{path}: this would overwrite the context or another output")
        taken.add(os.path.realpath(path))
    job = messages.LatticeJob(
        context=context,
        simplify="reduce" if reduce else "clarify" if clarify else None,
        min_support=min_support,
        covers=covers,
        basis=basis,
        svg=svg is not None,
        max_nodes=max_nodes,
        stability=stability,
        **fields,
    )
    files = run_job(job, server=server)
    files.save_as(targets)
    counts = {name: count for name, count in files.result().items() if name != "format"}
    lines = (f"{name:<13}{count:>14,}" for name, count in counts.items())
    typer.echo(json.dumps(counts) if as_json else "\n".join(lines))
