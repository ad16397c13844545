"""`conceptviews analyze` and `conceptviews run`."""

from pathlib import Path
from typing import Annotated

import typer

from conceptviews.cli import options
from conceptviews.cli.diff import exit_on_regression
from conceptviews.cli.options import given, option

commands = typer.Typer()

MODELS, SYMBOLS, COMPARING, EXPLAINING = (
    "Models and data",
    "Symbols and lattices",
    "Comparing models",
    "Explanations",
)


@commands.command()
@options.with_options(options.TABLES, options.MODEL, options.INNER_LAYER)
def analyze(
    context: typer.Context,
    out: options.Out,
    model: Annotated[
        list[str] | None,
        option(
            "MODEL",
            "A file or folder, hf:OWNER/NAME, timm:NAME, torchvision:NAME, "
            "keras:NAME or package.module:function. Repeatable.",
            MODELS,
        ),
    ] = None,
    data: Annotated[
        str | None,
        option(
            "DATA", "Images or texts in a folder, archive or table; an .npz; bucket:PREFIX.", MODELS
        ),
    ] = None,
    view: Annotated[
        list[str] | None,
        option("FILE", "An .npz of activations and weights. Repeatable.", MODELS),
    ] = None,
    scale: Annotated[
        str | None,
        option("NAME", "auto (default), dichotomic, top-k, relative, graded.", SYMBOLS),
    ] = None,
    object_threshold: Annotated[
        str | None,
        option("CUT", "For activations: a number (0), mean, median, neuron-median, kde.", SYMBOLS),
    ] = None,
    class_threshold: Annotated[str | None, option("CUT", "The same, for weights.", SYMBOLS)] = None,
    levels: Annotated[int | None, option("N", "Of the graded scale.", SYMBOLS)] = None,
    zoom: Annotated[
        list[str] | None, option("CLASS", "Draw this class's concepts. Repeatable.", SYMBOLS)
    ] = None,
    lattice_budget: Annotated[
        int | None, option("N", "The work that one count of concepts may take.", SYMBOLS)
    ] = None,
    gw_solver: Annotated[
        str | None, option("NAME", "For Gromov-Wasserstein: auto or pot.", COMPARING)
    ] = None,
    sample: Annotated[
        int | None, option("N", "The most objects to compare (10,000).", COMPARING)
    ] = None,
    name_features: Annotated[
        bool,
        typer.Option(
            "--name-features",
            help="Suggest names for groups, features and neurons. For images, this downloads "
            "SigLIP (0.8 GB).",
            rich_help_panel=EXPLAINING,
        ),
    ] = False,
    vocabulary: Annotated[
        str | None,
        option("FILE", "As --name-features, with your own phrases, one a line.", EXPLAINING),
    ] = None,
    naming_model: Annotated[
        str | None,
        option("MODEL", "As --name-features, with another SigLIP or CLIP model.", EXPLAINING),
    ] = None,
    knowledge: Annotated[
        list[str] | None,
        option("TABLE", "What you know of the classes, as CSV or .xlsx. Repeatable.", EXPLAINING),
    ] = None,
    pair: Annotated[
        list[str] | None, option("'A vs B'", "Two classes to set apart. Repeatable.", EXPLAINING)
    ] = None,
    confusions: Annotated[
        int | None,
        option("N", "How many of the most confused pairs to explain (10).", EXPLAINING),
    ] = None,
    rule_search: Annotated[
        str | None, option("NAME", "bitset (the default) or pysubgroup.", EXPLAINING)
    ] = None,
    rule_depth: Annotated[
        int | None, option("N", "The most literals in a rule (3).", EXPLAINING)
    ] = None,
    jaccard: Annotated[
        float | None,
        option("X", "The overlap that gives a neuron an attribute (0.5).", EXPLAINING),
    ] = None,
    heat_maps: Annotated[
        int | None, option("N", "How many images or texts get heat maps (600).", EXPLAINING)
    ] = None,
    seed: options.Seed = 0,
    server: options.Server = None,
) -> None:
    """Report what one or several models have learned, and how they differ."""
    from conceptviews.client.running import run_into
    from conceptviews.registry import parse_job

    naming = given(name_features=name_features or None, vocabulary=vocabulary, model=naming_model)
    naming = naming and naming | given(**{o: context.params[o] for o in ("device", "precision")})
    fields = given(
        kind="analyze",
        models=options.model_inputs(context.params, also_for=naming),
        data=data,
        views=view,
        **options.table_fields(context.params),
        knowledge=knowledge,
        naming=naming,
        scaling=given(
            scale=scale,
            object_threshold=object_threshold,
            class_threshold=class_threshold,
            levels=levels,
        ),
        comparison=given(solver=gw_solver, sample=sample),
        lattice=given(zoom=zoom, budget=lattice_budget),
        explanation=given(
            pairs=pair,
            confusions=confusions,
            rules=given(search=rule_search, depth=rule_depth, jaccard=jaccard),
        ),
        heat_maps=heat_maps,
        seed=seed,
    )
    typer.echo(run_into(out, parse_job(fields), server=server))


@commands.command()
def run(
    job: Annotated[Path, typer.Argument(metavar="JOB", help="A job file, JSON or YAML.")],
    out: options.Out,
    server: options.Server = None,
) -> None:
    """Run a job file. Paths in it are relative to the file."""
    from conceptviews.client.job_file import read_job
    from conceptviews.client.running import run_into

    asked = read_job(job)
    typer.echo(run_into(out, asked, server=server, base=job.parent))
    if asked.kind == "diff":
        exit_on_regression(out)
