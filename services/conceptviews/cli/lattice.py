"""`conceptviews lattice`."""

import json
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from conceptviews.cli.options import AsJson, Server, option

commands = typer.Typer()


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
    svg: Annotated[Path | None, option("FILE", "Draw the line diagram.")] = None,
    max_nodes: Annotated[int, option("N", "Draw at most N concepts, the most stable.")] = 80,
    all_names: Annotated[
        bool, typer.Option("--all-names", help="Draw every name in full, and none as +N.")
    ] = False,
    write_context: Annotated[
        Path | None, option("FILE", "Write the context: .cxt, .csv or .json.")
    ] = None,
    write_lattice: Annotated[
        Path | None, option("FILE", "Write the concepts and covers: .csv, .json or .dot.")
    ] = None,
    write_basis: Annotated[
        Path | None, option("FILE", "Write the canonical basis: .csv or .json.")
    ] = None,
    stability: Annotated[
        bool, typer.Option("--stability", help="Add exact stability to --write-lattice.")
    ] = False,
    as_json: AsJson = False,
    server: Server = None,
) -> None:
    """Count, list and draw the concepts of any formal context."""
    from conceptviews.client.running import run_to_files
    from conceptviews.lattice import job as messages
    from conceptviews_shared.fca.effort import format_of

    fields: dict[str, Any] = {} if budget is None else {"budget": budget}
    targets = {"lattice.svg": svg}
    for what, path, formats in (
        ("context", write_context, messages.ContextFormat),
        ("lattice", write_lattice, messages.LatticeFormat),
        ("basis", write_basis, messages.BasisFormat),
    ):
        if path:
            fields[f"write_{what}"] = suffix = format_of(path, get_args(formats))
            targets[f"{what}.{suffix}"] = path
    job = messages.LatticeJob(
        context=context,
        simplify="reduce" if reduce else "clarify" if clarify else None,
        min_support=min_support,
        covers=covers,
        basis=basis,
        svg=svg is not None,
        max_nodes=max_nodes,
        all_names=all_names,
        stability=stability,
        **fields,
    )
    files = run_to_files(targets, job, server=server)
    counts = {name: count for name, count in files.result().items() if name != "format"}
    for notice in counts.pop("warnings", ()):
        typer.echo(f"warning: {notice['message']}", err=True)
    lines = (f"{name:<13}{count:>14,}" for name, count in counts.items())
    typer.echo(json.dumps(counts) if as_json else "\n".join(lines))
