"""`conceptviews repair`"""

from pathlib import Path
from typing import Annotated

import typer

from conceptviews.cli import options
from conceptviews.cli.options import given, option

commands = typer.Typer()


@commands.command()
@options.with_options(options.TRIGGERS, options.TABLES, options.MODEL)
def repair(
    context: typer.Context,
    out: Annotated[Path, option("FILE", "For the repaired view or model. A folder for a folder.")],
    view: Annotated[str | None, option("FILE", "An .npz of activations, head and labels.")] = None,
    model: Annotated[str | None, option("MODEL", "As for analyze.")] = None,
    data: Annotated[
        str | None, option("DATA", "Labelled data that the model was not trained on.")
    ] = None,
    slices: Annotated[
        list[str] | None,
        typer.Option("--slice", metavar="ID", help="Only this slice, such as s1. Repeatable."),
    ] = None,
    trigger: Annotated[
        str | None, option("ID", "Also train with and without this trigger, such as t1.")
    ] = None,
    tolerance: Annotated[
        float | None, option("X", "The accuracy, plain or balanced, that it may lose (0.01).")
    ] = None,
    report: Annotated[
        Path | None, option("DIR", "Also write a report, its figures and the predictions.")
    ] = None,
    weights: Annotated[
        str | None, option("FILE", "A checkpoint of timm:, torchvision: or a function.")
    ] = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
    server: options.Server = None,
) -> None:
    """Retrain a model's head, so that it leans less on the groups that it fails on."""
    from conceptviews.client.repair_files import repair_to_files
    from conceptviews.registry import parse_job

    for_model = options.model_fields(context.params) | given(
        classes=context.params["classes"], weights=weights
    )
    if for_model.keys() - {"trust"} and not model:
        raise typer.BadParameter("--classes, --weights, --layer and preprocessing need a --model")
    fields = given(
        kind="repair",
        model=model and {"source": model, **for_model},
        data=data,
        view=view,
        slices=slices,
        trigger=trigger,
        triggers=context.params["triggers"],
        tolerance=tolerance,
        **options.table_fields(context.params),
        seed=seed,
    )
    result, summary = repair_to_files(parse_job(fields), out, report, server=server)
    typer.echo(result if as_json else f"{summary.in_text()}\n{out}")
