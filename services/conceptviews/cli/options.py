"""The options that several commands share, and the fields of a job that they set."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

Command = Callable[..., None]


def option(metavar: str, help: str, panel: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=panel)


def number(metavar: str, help: str, panel: str | None = None) -> Any:
    return Annotated[int | None, option(metavar, help, panel)]


def text(metavar: str, help: str, panel: str | None = None) -> Any:
    """The annotation of an option that takes one value, and may be left out."""
    return Annotated[str | None, option(metavar, help, panel)]


def repeatable(metavar: str, help: str, panel: str | None = None) -> Any:
    return Annotated[list[str] | None, option(metavar, f"{help} Repeatable.", panel)]


def flag(name: str, help: str, panel: str | None = None) -> Any:
    return Annotated[bool | None, typer.Option(name, help=help, rich_help_panel=panel)]


def with_options(*groups: Mapping[str, Any]) -> Callable[[Command], Command]:
    """Add groups of options to a command, which finds their values in `context.params`.

    Each is None unless it is given. One that the command declares itself is left as it is.
    """

    def add_to(command: Command) -> Command:
        own = inspect.signature(command).parameters
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for group in groups
            for name, kind in group.items()
            if name not in own
        ]

        @wraps(command)
        def run(**values: Any) -> None:
            command(**{name: values[name] for name in own})

        run.__signature__ = inspect.Signature([*own.values(), *added])  # type: ignore[attr-defined]
        return run

    return add_to


Out = Annotated[Path, option("DIR", "The folder for the report and results.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="Seeds every random choice.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Server = Annotated[str | None, option("URL", "Run the job on this conceptviews server.")]

_TABLES = "Tables (give a column by its name, or by its number from 1)"
TextColumn = Annotated[str | None, option("COLUMN", "The texts. Several are joined: 2,3.", _TABLES)]
TABLES = {
    "labels": text("TABLE", "Each row's label. Other columns are metadata.", _TABLES),
    "metadata": text("TABLE", "What else you know of each row.", _TABLES),
    "text_column": TextColumn,
    "label_column": text("COLUMN", "The labels.", _TABLES),
    "object_column": text("COLUMN", "The names of the images, texts or rows.", _TABLES),
    "group_column": text("COLUMN", "What related rows share, such as a patient's id.", _TABLES),
    "ignore_column": repeatable("COLUMN", "A column that is to describe no slice.", _TABLES),
    "threshold": text("X", "With two classes, the score from which a row is positive (0.5)."),
}

_ANSWERS = "A table of predictions"
PREDICTIONS = {
    "predictions": repeatable("TABLE", "Labels, and a model's answers or scores.", _ANSWERS),
    "prediction_column": text("COLUMN", "The predicted classes.", _ANSWERS),
    "score_column": repeatable("COLUMN", "The positive class's score, or each class's.", _ANSWERS),
    "positive": text(
        "CLASS", "The positive class. Unless given, the second when sorted.", _ANSWERS
    ),
}

_MODEL = "Loading and feeding a model (unless given, as its publisher specifies)"
PIXELS = {
    "crop": text("SHARE", "How much of the short side a centre crop keeps.", _MODEL),
    "interpolation": text("NAME", "nearest, bilinear, bicubic or lanczos.", _MODEL),
    "channels": text("ORDER", "rgb or bgr.", _MODEL),
    "pixel_range": text("A..B", "Black and white, such as 0..255, 0..1 or -1..1.", _MODEL),
    "mean": text("A,B,C", "Taken from each channel.", _MODEL),
    "std": text("A,B,C", "Divides each channel.", _MODEL),
}
BACKBONE = {
    "layer": text("NAME", "The last linear layer, of several heads.", _MODEL),
    "trust": flag("--trust", "Let model files run their own code.", _MODEL),
    **PIXELS,
}
MODEL = {
    "classes": text("FILE", "The names of the model's outputs, in order.", _MODEL),
    "weights": repeatable("FILE", "A checkpoint of timm:, torchvision: or a function.", _MODEL),
    "device": text("NAME", "cpu, cuda, cuda:1 or mps. A GPU, if there is one.", _MODEL),
    "precision": text("NAME", "float32, or bfloat16 for PyTorch.", _MODEL),
    "image_size": text("HxW", "Such as 224 or 224x192.", _MODEL),
    **BACKBONE,
}
TRIGGERS = {
    "triggers": number(
        "N", "The forward passes that the search for triggers may take (2,000).", "Models and data"
    )
}
EMBEDDING = {
    "embed": flag(
        "--embed",
        "Also search the features of a small encoder. This downloads MiniLM (90 MB) for texts, or "
        "MobileNet (10 MB) for images.",
        _ANSWERS,
    ),
    "embedding_model": text("MODEL", "As --embed, with another encoder.", _ANSWERS),
}
INNER_LAYER = {"at": text("LAYER", "Take the output of this layer instead.", _MODEL)}


def given(**fields: object) -> dict[str, object]:
    """The fields that are not None, so that defaults stand in the messages alone."""
    return {name: value for name, value in fields.items() if value is not None}


def table_fields(options: Mapping[str, Any]) -> dict[str, object]:
    """The fields of a job that the options in `TABLES`, `PREDICTIONS` and `EMBEDDING` set."""
    # A repeatable option that was left out is an empty tuple here.
    values = {name: value or None for name, value in options.items()}
    roles = ("text", "label", "object", "group", "ignore", "prediction", "score")
    columns = given(**{role: values.get(f"{role}_column") for role in roles})
    names = ("labels", "metadata", "predictions", "threshold", "positive", *EMBEDDING)
    return given(columns=columns, **{name: values.get(name) for name in names})


def model_fields(options: Mapping[str, Any]) -> dict[str, object]:
    """The fields of a `NetworkInput` that a command's options set."""
    pixels = given(size=options["image_size"], **{name: options[name] for name in PIXELS})
    loading = {name: options.get(name) for name in ("layer", "at", "device", "precision", "trust")}
    return given(preprocessing=pixels or None, **loading)


def model_inputs(options: Mapping[str, Any], also_for: Iterable[str] = ()) -> list[dict[str, Any]]:
    """The fields of each `--model`. The options in `also_for` have a use without one."""
    fields = model_fields(options) | given(classes=options["classes"])
    if fields.keys() - {"trust", *also_for} and not options["model"]:
        raise typer.BadParameter("--classes, --at, --layer and preprocessing apply to a --model")
    return [source | fields for source in _sources(options["model"], options["weights"])]


def _sources(models: Sequence[str] | None, weights: Sequence[str] | None) -> list[dict[str, str]]:
    """Each checkpoint of the one architecture is a model of its own."""
    if not weights:
        return [{"source": model} for model in models or ()]
    if not models or models[1:]:
        raise typer.BadParameter("--weights go with exactly one --model")
    return [{"source": models[0], "weights": file} for file in weights]
