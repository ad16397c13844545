"""`conceptviews train` and `conceptviews ablate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from conceptviews.cli import options
from conceptviews.cli.options import AsJson, Fields, Option, Out, Server, job_options, option, panel
from conceptviews_shared.errors import BadInput

commands = typer.Typer()

Data = Annotated[
    str, typer.Option("--data", metavar="DATA", help="Class folders of images, an .npz, or a view.")
]
_SHARED = [
    Option("--backbone MODEL", "Train on this frozen model's features."),
    Option("--test DATA", "Held-out examples. By default a Test folder, or else --holdout."),
    Option("--holdout SHARE", "How much of each class to hold out otherwise (0.2)."),
    options.SEED,
    *options.BACKBONE,
    Option("--image-size N", "The images' side. For the baseline, 100.", f"{options.PIXELS}.size"),
    *panel(
        "Schedule",
        Option("--recipe NAME", "fast (Adam, the default) or paper (Adadelta).", "schedule.recipe"),
        Option("--epochs N", "By default, the recipe's.", "schedule.epochs"),
        Option("--batch-size N", "By default, the recipe's.", "schedule.batch_size"),
        Option("--learning-rate RATE", "By default, the recipe's.", "schedule.learning_rate"),
    ),
]


@commands.command()
@job_options(
    Option("--neurons N", "The width of the last hidden layer (32)."),
    Option("--activation NAME", "tanh (the default), relu, swish or linear."),
    Option("--faithful", "Push activations and class weights to ±1."),
    *_SHARED,
)
def train(
    fields: Fields,
    data: Data,
    out: Annotated[Path, option("MODEL", "The .keras file to write.")],
    save_view: Annotated[
        Path | None, option("FILE.npz", "Also write the held-out view, for analyze --view.")
    ] = None,
    as_json: AsJson = False,
    server: Server = None,
) -> None:
    """Train a network, or a head on your own model, whose symbols explain it."""
    fields.update(kind="train", data=data, name=out.stem[:100])
    _place_network_options(fields)
    result = options.run_job(fields, {"model.keras": out, "view.npz": save_view}, server)
    if out.suffix != ".keras":
        typer.echo(f"warning: for Keras itself to load {out}, name it *.keras", err=True)
    if as_json:
        typer.echo(json.dumps(result, indent=2))
        return
    typer.echo(f"On {result['test_objects']:,} held-out objects ({result['held_out']}):")
    for figure in ("accuracy", "fidelity", "symbolic_fidelity", "class_separation"):
        typer.echo(f"  {figure.replace('_', ' '):<18} {result[figure]:.3f}")
    typer.echo(out)


@commands.command()
@job_options(
    Option("--runs N", "How many networks to train for each cell (3)."),
    Option("--activations A,B", "The grid's rows (relu,linear,swish,tanh)."),
    Option("--widths N,M", "The grid's columns (16,32,64,128,256,512)."),
    *_SHARED,
)
def ablate(fields: Fields, data: Data, out: Out, server: Server = None) -> None:
    """Train a grid of activations and widths, and report whose symbols are faithful."""
    fields.update(kind="ablate", data=data)
    _place_network_options(fields)
    for name in fields.keys() & {"activations", "widths"}:
        fields[name] = fields[name].replace(",", " ").replace(";", " ").split()
    options.run_into(out, fields, server)


def _place_network_options(fields: Fields) -> None:
    """Give them to the backbone. Without one, only the size of the images has a use."""
    network = fields.pop("network", {})
    if "backbone" in fields:
        fields["backbone"] = {"source": fields["backbone"], **network}
        return
    network |= network.pop("preprocessing", {})
    if size := network.pop("size", None):
        fields["image_size"] = size
    if unused := [name.replace("_", "-") for name in network if name != "trust"]:
        raise BadInput(f"--{unused[0]} is for a --backbone; other networks prepare their own input")
