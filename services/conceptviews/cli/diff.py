"""`conceptviews diff`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from conceptviews.cli import options
from conceptviews.cli.options import given, option

commands = typer.Typer()

EXIT_REGRESSED = 3


@commands.command()
@options.with_options(
    options.PREDICTIONS, options.EMBEDDING, options.TABLES, options.MODEL, options.INNER_LAYER
)
def diff(
    context: typer.Context,
    out: options.Out,
    view: Annotated[
        list[str] | None, option("FILE", "The old model's view, and then the new one's.")
    ] = None,
    model: Annotated[
        list[str] | None, option("MODEL", "The old model and then the new, or only the new.")
    ] = None,
    data: Annotated[
        str | None, option("DATA", "What the models run on. With views, it gives the pictures.")
    ] = None,
    tolerance: Annotated[
        float | None, option("X", "The drop in accuracy to accept (0): 0.01 is one point.")
    ] = None,
    disagreements: Annotated[
        bool,
        typer.Option(
            "--disagreements", help="Only show where they differ. Only tables need labels."
        ),
    ] = False,
    seed: options.Seed = 0,
    server: options.Server = None,
) -> None:
    """Tell what a new model fixes and breaks. Exits with 3 if it has regressed."""
    from conceptviews.client.running import run_into
    from conceptviews.registry import parse_job

    # Taken the other way round, a regression would pass for a gain.
    typed = list(context.params)
    if model and view and typed.index("model") < typed.index("view"):
        raise typer.BadParameter("of a view and a model, the view is the old one: give it first")
    fields = given(
        kind="diff",
        models=options.model_inputs(context.params),
        data=data,
        views=view,
        **options.table_fields(context.params),
        tolerance=tolerance,
        disagreements=disagreements,
        seed=seed,
    )
    typer.echo(run_into(out, parse_job(fields), server=server))
    exit_on_regression(out)


def exit_on_regression(out: Path) -> None:
    """`out` holds the files of a `diff` job."""
    if json.loads((out / "result.json").read_bytes())["changes"]["regressed"]:
        raise typer.Exit(EXIT_REGRESSED)
