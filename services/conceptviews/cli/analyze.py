"""`conceptviews audit`, `analyze`, `repair`, `diff` and `run`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from conceptviews.cli import options
from conceptviews.cli.options import Fields, Option, Out, Server, job_options, option, panel

commands = typer.Typer()

EXIT_REGRESSED = 3
_SHARED = [options.SEED, *options.PREDICTIONS, *options.TABLES, *options.MODEL, options.INNER_LAYER]
_INPUTS = panel(
    "Models and data",
    Option(
        "--model MODEL...",
        "A file or folder, hf:OWNER/NAME, timm:NAME, torchvision:NAME, keras:NAME or "
        "package.module:function.",
        "models",
    ),
    Option("--data DATA", "Images or texts in a folder, archive or table; an .npz; bucket:PREFIX."),
    Option("--view FILE...", "An .npz of activations and weights.", "views"),
    Option("--heat-maps N", "How many images or texts get heat maps (600)."),
    options.TRIGGERS,
)
_SYMBOLS = panel(
    "Symbols and lattices",
    Option("--scale NAME", "auto (default), dichotomic, top-k, relative, graded.", "scaling.scale"),
    Option(
        "--object-threshold CUT",
        "For activations: a number (0), mean, median, neuron-median, kde.",
        "scaling.object_threshold",
    ),
    Option("--class-threshold CUT", "The same, for weights.", "scaling.class_threshold"),
    Option("--levels N", "The levels of the graded scale.", "scaling.levels"),
    Option("--zoom CLASS...", "Draw this class's concepts.", "lattice.zoom"),
    Option("--lattice-budget N", "The work that one count of concepts may take.", "lattice.budget"),
)
_COMPARING = panel(
    "Comparing models",
    Option("--gw-solver NAME", "For Gromov-Wasserstein: auto or pot.", "comparison.solver"),
    Option("--sample N", "The most rows to compare (10,000).", "comparison.sample"),
)
_RULES = "explanation.rules"
_EXPLAINING = panel(
    "Explanations",
    Option(
        "--name-features",
        "Suggest names for slices, features and neurons. For images, this downloads SigLIP "
        "(0.8 GB).",
        "naming.name_features",
    ),
    Option(
        "--vocabulary FILE",
        "As --name-features, with your own phrases, one a line.",
        "naming.vocabulary",
    ),
    Option(
        "--naming-model MODEL",
        "As --name-features, with another SigLIP or CLIP model.",
        "naming.model",
    ),
    Option("--knowledge TABLE...", "What you know of the classes, as CSV or .xlsx."),
    Option("--pair 'A vs B'...", "Two classes to set apart.", "explanation.pairs"),
    Option("--confusions N", "How many confused pairs to explain (10).", "explanation.confusions"),
    Option("--rule-search NAME", "bitset (the default) or pysubgroup.", f"{_RULES}.search"),
    Option("--rule-depth N", "The most literals in a rule (3).", f"{_RULES}.depth"),
    Option(
        "--jaccard X", "The overlap that gives a neuron an attribute (0.5).", f"{_RULES}.jaccard"
    ),
)


@commands.command()
@job_options(*_INPUTS, *_SHARED)
def audit(fields: Fields, out: Out, server: Server = None) -> None:
    """Report where a model fails, and which labels to check. Its predictions are enough."""
    fields.update(kind="audit", models=options.pop_models(fields))
    options.run_into(out, fields, server)


@commands.command()
@job_options(*_INPUTS, *_SHARED, *_SYMBOLS, *_COMPARING, *_EXPLAINING)
def analyze(fields: Fields, out: Out, server: Server = None) -> None:
    """Report what one or several models have learned, where they fail, and how they differ."""
    network = fields.get("network", {})
    if naming := fields.get("naming", {}):
        naming |= {name: network[name] for name in ("device", "precision") if name in network}
    fields.update(kind="analyze", models=options.pop_models(fields, also_for=naming))
    options.run_into(out, fields, server)


@commands.command()
@job_options(
    Option("--view FILE", "An .npz of activations, head and labels."),
    Option("--model MODEL", "As for analyze.", "models"),
    Option("--data DATA", "Labelled data that the model was not trained on."),
    Option("--slice ID...", "Only this slice, such as s1.", "slices"),
    Option("--trigger ID", "Also train with and without this trigger, such as t1."),
    options.TRIGGERS,
    Option("--tolerance X", "The accuracy, plain or balanced, that it may lose (0.01)."),
    options.SEED,
    *options.TABLES,
    *options.MODEL,
    Option("--weights FILE", "A checkpoint of timm:, torchvision: or a function."),
)
def repair(
    fields: Fields,
    out: Annotated[Path, option("FILE", "For the repaired view or model. A folder for a folder.")],
    report: Annotated[Path | None, option("DIR", "For a report, figures and predictions.")] = None,
    as_json: options.AsJson = False,
    server: Server = None,
) -> None:
    """Retrain a model's head, so that it leans less on the groups that it fails on."""
    from conceptviews.client.repair_files import repair_to_files
    from conceptviews.registry import parse_job

    fields |= {name: [fields[name]] for name in ("models", "weights") if name in fields}
    fields.update(kind="repair", model=next(iter(options.pop_models(fields)), None))
    result, summary = repair_to_files(parse_job(fields), out, report, server=server)
    typer.echo(result if as_json else f"{summary.in_text()}\n{out}")


@commands.command()
@job_options(
    Option("--view FILE...", "The old model's view, and then the new one's.", "views"),
    Option("--model MODEL...", "The old model and then the new, or only the new.", "models"),
    Option("--data DATA", "What the models run on. With views, it gives the pictures."),
    Option("--tolerance X", "The drop in accuracy to accept (0): 0.01 is one point."),
    Option("--disagreements", "Only show where they differ. Only tables need labels."),
    *_SHARED,
)
def diff(fields: Fields, out: Out, server: Server = None) -> None:
    """Tell what a new model fixes and breaks. Exits with 3 if it has regressed."""
    # Taken the other way round, a regression would pass for a gain.
    if [name for name in fields if name in ("models", "views")] == ["models", "views"]:
        raise typer.BadParameter("of a view and a model, the view is the old one: give it first")
    fields.update(kind="diff", models=options.pop_models(fields))
    options.run_into(out, fields, server)
    _exit_on_regression(out)


@commands.command()
def run(
    job: Annotated[Path, typer.Argument(metavar="JOB", help="A job file, JSON or YAML.")],
    out: Out,
    server: Server = None,
) -> None:
    """Run a job file. Paths in it are relative to the file."""
    from conceptviews.client.job_file import read_job
    from conceptviews.client.running import run_into

    asked = read_job(job)
    typer.echo(run_into(out, asked, server=server, base=job.parent))
    if asked.kind == "diff":
        _exit_on_regression(out)


def _exit_on_regression(out: Path) -> None:
    """`out` holds the files of a `diff` job."""
    if json.loads((out / "result.json").read_bytes())["changes"]["regressed"]:
        raise typer.Exit(EXIT_REGRESSED)
