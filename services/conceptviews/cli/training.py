"""`conceptviews train` and `conceptviews ablate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from conceptviews.cli import options
from conceptviews.cli.options import AsJson, Out, Seed, Server, given, number, option, text
from conceptviews_shared.errors import BadInput

commands = typer.Typer()


Data = Annotated[
    str,
    typer.Option("--data", metavar="DATA", help="Class folders of images, an .npz, or a view."),
]
_TRAINING = {
    "backbone": text("MODEL", "Train on this frozen model's features."),
    "test": text("DATA", "Held-out examples. By default a Test folder, or else --holdout."),
    "holdout": text("SHARE", "How much of each class to hold out otherwise (0.2)."),
    "image_size": number("N", "The side that images are resized to. For the baseline, 100."),
    **options.BACKBONE,
}
_SCHEDULE = {
    "recipe": text("fast|paper", "Adam in one cycle (fast), or Adadelta at 0.1.", "Schedule"),
    "epochs": number("N", "By default, the recipe's.", "Schedule"),
    "batch_size": number("N", "By default, the recipe's.", "Schedule"),
    "learning_rate": text("RATE", "By default, the recipe's.", "Schedule"),
}


@commands.command()
@options.with_options(_TRAINING, _SCHEDULE)
def train(
    context: typer.Context,
    data: Data,
    out: Annotated[Path, option("MODEL", "The .keras file to write.")],
    neurons: Annotated[int, option("N", "The width of the last hidden layer.")] = 32,
    activation: Annotated[str, option("NAME", "tanh, relu, swish or linear.")] = "tanh",
    faithful: Annotated[
        bool, typer.Option("--faithful", help="Push activations and class weights to ±1.")
    ] = False,
    save_view: Annotated[
        Path | None, option("FILE.npz", "Also write the held-out view, for analyze --view.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    server: Server = None,
) -> None:
    """Train a network, or a head on your own model, whose symbols explain it."""
    from conceptviews.client.running import run_to_files
    from conceptviews.training.job import TrainJob

    own = {"neurons": neurons, "activation": activation, "faithful": faithful}
    job = TrainJob.model_validate({**_shared(context.params), **own, "name": out.stem[:100]})
    files = run_to_files({"model.keras": out, "view.npz": save_view}, job, server=server)
    result = files.result()
    _warn(result)
    if out.suffix != ".keras":
        typer.echo(f"warning: for Keras itself to load {out}, name it *.keras", err=True)
    if as_json:
        typer.echo(files.read("result.json"), nl=False)
        return
    typer.echo(f"On {result['test_objects']:,} held-out objects ({result['held_out']}):")
    for figure in ("accuracy", "fidelity", "symbolic_fidelity", "class_separation"):
        typer.echo(f"  {figure.replace('_', ' '):<18} {result[figure]:.3f}")
    typer.echo(out)


@commands.command()
@options.with_options(_TRAINING, _SCHEDULE)
def ablate(
    context: typer.Context,
    data: Data,
    out: Out,
    runs: Annotated[int, option("N", "How many networks to train for each cell.")] = 3,
    activations: Annotated[str, option("A,B", "The grid's rows.")] = "relu,linear,swish,tanh",
    widths: Annotated[str, option("N,M", "The grid's columns.")] = "16,32,64,128,256,512",
    seed: Seed = 0,
    server: Server = None,
) -> None:
    """Train a grid of activations and widths, and report whose symbols are faithful."""
    from conceptviews.client.running import check_folder, run_job
    from conceptviews.training.job import AblateJob

    own = {"runs": runs, "activations": _items(activations), "widths": _items(widths)}
    job = AblateJob.model_validate({**_shared(context.params), **own})
    check_folder(out, job)
    files = run_job(job, server=server)
    files.save(out)
    _warn(files.result())
    typer.echo(out / "report.html")


def _shared(typed: dict[str, Any]) -> dict[str, Any]:
    """The job's fields for the options that both commands take."""
    fields = given(**{name: typed[name] for name in ("data", "test", "holdout", "seed")})
    fields["schedule"] = given(**{name: typed[name] for name in _SCHEDULE})
    if typed["backbone"]:
        return fields | {"backbone": {"source": typed["backbone"], **options.model_fields(typed)}}
    if unused := [name for name in ("layer", *options.PIXELS) if typed[name] is not None]:
        flag = unused[0].replace("_", "-")
        raise BadInput(f"--{flag} is for a --backbone; other networks prepare their own input")
    return fields | given(image_size=typed["image_size"])


def _items(text: str) -> list[str]:
    return text.replace(",", " ").replace(";", " ").split()


def _warn(result: dict[str, Any]) -> None:
    for warning in result["warnings"]:
        typer.echo(f"warning: {warning['message']}", err=True)
