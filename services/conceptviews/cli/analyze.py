"""`conceptviews analyze`"""

from typing import Annotated

import typer

from conceptviews.cli import feeding, options
from conceptviews.cli.options import given, in_panel

commands = typer.Typer()

MODELS, SYMBOLS, COMPARING, EXPLAINING = (
    "Models and data",
    "Symbols and lattices",
    "Comparing models",
    "Explanations",
)


@commands.command()
def analyze(
    context: typer.Context,
    out: options.Out,
    model: Annotated[
        list[str] | None,
        in_panel(MODELS, "MODEL", "A file or folder, keras:NAME or hf:OWNER/NAME. Repeatable."),
    ] = None,
    data: Annotated[
        str | None,
        in_panel(MODELS, "DATA", "A folder or archive of images, an .npz, or bucket:PREFIX."),
    ] = None,
    view: Annotated[
        list[str] | None,
        in_panel(MODELS, "FILE", "An .npz of activations and weights. Repeatable."),
    ] = None,
    classes: Annotated[
        str | None, in_panel(MODELS, "FILE", "The names of the models' outputs, in order.")
    ] = None,
    layer: feeding.Layer = None,
    trust: feeding.Trust = False,
    image_size: feeding.ImageSize = None,
    crop: feeding.Crop = None,
    interpolation: feeding.Interpolation = None,
    channels: feeding.Channels = None,
    pixel_range: feeding.PixelRange = None,
    mean: feeding.Mean = None,
    std: feeding.Std = None,
    scale: Annotated[
        str | None,
        in_panel(SYMBOLS, "NAME", "auto (default), dichotomic, top-k, relative, graded."),
    ] = None,
    object_threshold: Annotated[
        str | None,
        in_panel(
            SYMBOLS, "CUT", "For activations: a number (0), mean, median, neuron-median, kde."
        ),
    ] = None,
    class_threshold: Annotated[
        str | None, in_panel(SYMBOLS, "CUT", "The same, for weights.")
    ] = None,
    levels: Annotated[int | None, in_panel(SYMBOLS, "N", "Of the graded scale.")] = None,
    zoom: Annotated[
        list[str] | None, in_panel(SYMBOLS, "CLASS", "Draw this class's concepts. Repeatable.")
    ] = None,
    lattice_budget: Annotated[
        int | None, in_panel(SYMBOLS, "N", "The work that one count of concepts may take.")
    ] = None,
    gw_solver: Annotated[
        str | None, in_panel(COMPARING, "NAME", "For Gromov-Wasserstein: auto or pot.")
    ] = None,
    sample: Annotated[
        int | None, in_panel(COMPARING, "N", "The most objects to compare (10,000).")
    ] = None,
    knowledge: Annotated[
        list[str] | None,
        in_panel(EXPLAINING, "TABLE", "What you know of the classes, as CSV or .xlsx. Repeatable."),
    ] = None,
    pair: Annotated[
        list[str] | None, in_panel(EXPLAINING, "'A vs B'", "Two classes to set apart. Repeatable.")
    ] = None,
    confusions: Annotated[
        int | None,
        in_panel(EXPLAINING, "N", "How many of the most confused pairs to explain (10)."),
    ] = None,
    rule_search: Annotated[
        str | None, in_panel(EXPLAINING, "NAME", "bitset (the default) or pysubgroup.")
    ] = None,
    rule_depth: Annotated[
        int | None, in_panel(EXPLAINING, "N", "The most literals in a rule (3).")
    ] = None,
    jaccard: Annotated[
        float | None,
        in_panel(EXPLAINING, "X", "The overlap that gives a neuron an attribute (0.5)."),
    ] = None,
    seed: options.Seed = 0,
    server: options.Server = None,
) -> None:
    """Report what one or several models have learned, and how they differ."""
    from conceptviews.api.running import run_into
    from conceptviews_shared.messages.jobs import parse_job

    for_models = feeding.model_fields(context.params) | given(classes=classes)
    if for_models.keys() - {"trust"} and not model:
        raise typer.BadParameter("--classes, --layer and preprocessing apply to a --model")
    fields = given(
        kind="analyze",
        models=[{"source": source, **for_models} for source in model or ()],
        data=data,
        views=view,
        knowledge=knowledge,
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
        seed=seed,
    )
    typer.echo(run_into(out, parse_job(fields), server=server))
