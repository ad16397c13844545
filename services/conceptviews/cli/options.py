"""Options that set the fields of a job, and those that several commands share.

The job's own type converts and checks each value, and has the default of each that is left out.
"""

from collections.abc import Callable, Collection, Mapping
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from conceptviews_shared.errors import BadInput

Command = Callable[..., None]
Fields = dict[str, Any]


class Option(NamedTuple):
    usage: str
    """Such as "--faithful", "--seed N", or "--view FILE..." for one that may be repeated."""
    help: str
    field: str | None = None
    """The field that it sets, such as "lattice.zoom", unless that has the option's own name."""
    panel: str | None = None

    @property
    def name(self) -> str:
        return self.usage.split()[0].split("/")[0].removeprefix("--").replace("-", "_")

    @property
    def path(self) -> list[str]:
        return (self.field or self.name).split(".")

    def parameter(self) -> Parameter:
        """Return the option as a parameter of a function, which is how Typer takes it."""
        flag, _, value = self.usage.partition(" ")
        repeatable = value.endswith("...")
        declared = typer.Option(
            None,
            flag,
            metavar=value.removesuffix("...") or None,
            help=f"{self.help} Repeatable." if repeatable else self.help,
            rich_help_panel=self.panel,
        )
        kind = list[str] if repeatable else str if value else bool
        return Parameter(self.name, Parameter.KEYWORD_ONLY, default=declared, annotation=kind)


def panel(title: str, *options: Option) -> list[Option]:
    """Put options under one heading of `--help`."""
    return [each._replace(panel=title) for each in options]


def job_options(*listed: Option) -> Callable[[Command], Command]:
    """Add options to a command, whose first argument gets the fields that they set.

    The fields come in the order of the command line. An option replaces an earlier one of its name.
    """
    options = {each.name: each for each in listed}

    def add_to(command: Command) -> Command:
        first, *own = signature(command).parameters.values()

        @wraps(command)
        def run(typed: typer.Context, **values: Any) -> None:
            from pydantic import ValidationError

            fields: Fields = {}
            for name in typed.params:
                if name in options and (value := values.pop(name)) is not None:
                    *parents, field = options[name].path
                    part = fields
                    for parent in parents:
                        part = part.setdefault(parent, {})
                    part[field] = value
            try:
                command(fields, **values)
            except BadInput as error:
                if isinstance(invalid := error.__cause__, ValidationError):
                    raise BadInput(_explain(invalid.errors(), options, typed)) from None
                raise

        context = first.replace(name="typed", annotation=typer.Context)
        added = map(Option.parameter, options.values())
        last = (each.replace(kind=each.KEYWORD_ONLY) for each in own)
        run.__signature__ = Signature([context, *added, *last])  # type: ignore[attr-defined]
        return run

    return add_to


def _explain(errors: list[Any], options: Mapping[str, Option], typed: typer.Context) -> str:
    """Say what is wrong with each field of a job, under the name of the option that set it."""
    from conceptviews.registry import JOBS
    from conceptviews_shared.validation import field_errors

    declared = {each.name: each for each in typed.command.params}
    declared |= {each.path[-1]: declared[name] for name, each in options.items()}
    causes: dict[str, str] = {}
    for path, cause in field_errors(errors, JOBS):
        names = [part for part in path if isinstance(part, str) and part != "source"]
        name = names[-1] if names else ""
        if found := declared.get(name):
            name, form = found.opts[0], found.metavar or ""
            if any(mark in form for mark in ("..", ",", "x")):
                cause += f" (write it as {form})"
        causes.setdefault(name, cause)  # One cause is enough, though an option may set many fields.
    return "; ".join(f"{name}: {cause}" if name else cause for name, cause in causes.items())


def option(metavar: str, help: str) -> Any:
    """Declare an option that the command itself reads."""
    return typer.Option(metavar=metavar, help=help)


Out = Annotated[Path, option("DIR", "The folder for the report and results.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Server = Annotated[str | None, option("URL", "Run the job on this conceptviews server.")]

SEED = Option("--seed N", "Seeds every random choice (0).")
TRIGGERS = Option("--triggers N", "The forward passes that a search for triggers may take (2,000).")
TEXT_COLUMN = Option("--text-column COLUMN", "The texts. Several are joined: 2,3.", "columns.text")
LABEL_COLUMN = Option("--label-column COLUMN", "The labels.", "columns.label")
TABLES_PANEL = "Tables (give a column by its name, or by its number from 1)"
TABLES = panel(
    TABLES_PANEL,
    Option("--labels TABLE", "Each row's label. Other columns are metadata."),
    Option("--metadata TABLE", "What else you know of each row."),
    TEXT_COLUMN,
    LABEL_COLUMN,
    Option("--object-column COLUMN", "The names of the images, texts or rows.", "columns.object"),
    Option("--group-column COLUMN", "What related rows share, such as a patient.", "columns.group"),
    Option("--ignore-column COLUMN...", "A column that is to describe no slice.", "columns.ignore"),
    Option("--threshold X", "With two classes, the score from which a row is positive (0.5)."),
)
PREDICTIONS = panel(
    "A table of predictions",
    Option("--predictions TABLE...", "Labels, and a model's answers or scores."),
    Option("--prediction-column COLUMN", "The predicted classes.", "columns.prediction"),
    Option(
        "--score-column COLUMN...", "The positive class's score, or each class's.", "columns.score"
    ),
    Option("--positive CLASS", "The positive class. Unless given, the second when sorted."),
    Option(
        "--embed",
        "Also search the features of a small encoder. This downloads MiniLM (90 MB) for texts, or "
        "MobileNet (10 MB) for images.",
    ),
    Option("--embedding-model MODEL", "As --embed, with another encoder."),
)

# A command takes the field `network` out, and gives its content to each of its models.
MODEL_PANEL = "Loading and feeding a model (unless given, as its publisher specifies)"
PIXELS = "network.preprocessing"
BACKBONE = panel(
    MODEL_PANEL,
    Option("--layer NAME", "The last linear layer, of several heads.", "network.layer"),
    Option("--trust", "Let model files run their own code.", "network.trust"),
    Option("--image-size HxW", "Such as 224 or 224x192.", f"{PIXELS}.size"),
    Option("--crop SHARE", "How much of the short side a centre crop keeps.", f"{PIXELS}.crop"),
    Option(
        "--interpolation NAME", "nearest, bilinear, bicubic or lanczos.", f"{PIXELS}.interpolation"
    ),
    Option("--channels ORDER", "rgb or bgr.", f"{PIXELS}.channels"),
    Option("--pixel-range A..B", "Black and white: 0..255, 0..1, -1..1.", f"{PIXELS}.pixel_range"),
    Option("--mean A,B,C", "Taken from each channel.", f"{PIXELS}.mean"),
    Option("--std A,B,C", "Divides each channel.", f"{PIXELS}.std"),
)
MODEL = BACKBONE + panel(
    MODEL_PANEL,
    Option("--classes FILE", "The names of the model's outputs, in order.", "network.classes"),
    Option("--weights FILE...", "A checkpoint of timm:, torchvision: or a function."),
    Option("--device NAME", "cpu, cuda, cuda:1 or mps. A GPU, if there is one.", "network.device"),
    Option("--precision NAME", "float32, or bfloat16 for PyTorch.", "network.precision"),
)
INNER_LAYER = Option("--at LAYER", "Take this layer's output instead.", "network.at", MODEL_PANEL)


def pop_models(fields: Fields, also_for: Collection[str] = ()) -> list[Fields]:
    """Take the models out of `fields`, each with the options that say how to load and feed it.

    The options in `also_for` have a use without a model.
    """
    sources, network = fields.pop("models", []), fields.pop("network", {})
    if network.keys() - {"trust", *also_for} and not sources:
        raise typer.BadParameter("--classes, --at, --layer and preprocessing apply to a --model")
    if not (checkpoints := fields.pop("weights", None)):
        return [{"source": source, **network} for source in sources]
    if len(sources) != 1:
        raise typer.BadParameter("--weights go with exactly one --model")
    return [{"source": sources[0], "weights": file, **network} for file in checkpoints]


def say(*lines: str, err: bool = False) -> None:
    """Print lines that may hold users' text."""
    from conceptviews_shared.records import printable

    typer.echo("\n".join(map(printable, lines)), err=err)


def say_json(value: object) -> None:
    """Print it in ASCII, so that users' text cannot steer a terminal."""
    from pydantic_core import to_json

    typer.echo(to_json(value, ensure_ascii=True))


def run_job(fields: Fields, targets: Mapping[str, Path | None], server: str | None) -> Any:
    """Run a job, save those of its files that have a target, and return its `result.json`."""
    from conceptviews.client.running import run_to_files
    from conceptviews.registry import parse_job

    result = run_to_files(targets, parse_job(fields), server=server).result()
    for notice in result.get("warnings") or result.get("notices", []):
        say(f"warning: {notice['message']}", err=True)
    return result


def run_into(out: Path, fields: Fields, server: str | None) -> None:
    """Run a job, save all its files in `out`, and print the path of its report."""
    from conceptviews.client import running
    from conceptviews.registry import parse_job

    typer.echo(running.run_into(out, parse_job(fields), server=server))
