"""`conceptviews analyze`"""

from typing import Annotated, Any

import typer

from conceptviews.cli import options

commands = typer.Typer()

MODELS, IMAGES, SYMBOLS, COMPARING, EXPLAINING = (
    "Models and data",
    "Preprocessing (unless given, as the publisher specifies)",
    "Symbols and lattices",
    "Comparing models",
    "Explanations",
)


def _option(panel: str, metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


@commands.command()
def analyze(
    out: options.Out,
    model: Annotated[
        list[str] | None,
        _option(MODELS, "MODEL", "A file or folder, keras:NAME or hf:OWNER/NAME. Repeatable."),
    ] = None,
    data: Annotated[
        str | None,
        _option(MODELS, "DATA", "A folder or archive of images, an .npz, or bucket:PREFIX."),
    ] = None,
    view: Annotated[
        list[str] | None,
        _option(MODELS, "FILE", "An .npz of activations and weights. Repeatable."),
    ] = None,
    classes: Annotated[
        str | None, _option(MODELS, "FILE", "The names of the models' outputs, in order.")
    ] = None,
    layer: Annotated[
        str | None, _option(MODELS, "NAME", "The last linear layer, if it is not found.")
    ] = None,
    trust: Annotated[
        bool,
        typer.Option("--trust", help="Let model files run their own code.", rich_help_panel=MODELS),
    ] = False,
    image_size: Annotated[str | None, _option(IMAGES, "HxW", "Such as 224 or 224x192.")] = None,
    crop: Annotated[
        float | None, _option(IMAGES, "SHARE", "How much of the short side a centre crop keeps.")
    ] = None,
    interpolation: Annotated[
        str | None, _option(IMAGES, "NAME", "nearest, bilinear, bicubic or lanczos.")
    ] = None,
    channels: Annotated[str | None, _option(IMAGES, "ORDER", "rgb or bgr.")] = None,
    pixel_range: Annotated[
        str | None, _option(IMAGES, "A..B", "Black and white, such as 0..255, 0..1 or -1..1.")
    ] = None,
    mean: Annotated[str | None, _option(IMAGES, "A,B,C", "Taken from each channel.")] = None,
    std: Annotated[str | None, _option(IMAGES, "A,B,C", "Divides each channel.")] = None,
    scale: Annotated[
        str | None, _option(SYMBOLS, "NAME", "auto (default), dichotomic, top-k, relative, graded.")
    ] = None,
    object_threshold: Annotated[
        str | None,
        _option(SYMBOLS, "CUT", "For activations: a number (0), mean, median, neuron-median, kde."),
    ] = None,
    class_threshold: Annotated[
        str | None, _option(SYMBOLS, "CUT", "The same, for weights.")
    ] = None,
    levels: Annotated[int | None, _option(SYMBOLS, "N", "Of the graded scale.")] = None,
    zoom: Annotated[
        list[str] | None, _option(SYMBOLS, "CLASS", "Draw this class's concepts. Repeatable.")
    ] = None,
    lattice_budget: Annotated[
        int | None, _option(SYMBOLS, "N", "The work that one count of concepts may take.")
    ] = None,
    gw_solver: Annotated[
        str | None, _option(COMPARING, "NAME", "For Gromov-Wasserstein: auto or pot.")
    ] = None,
    sample: Annotated[
        int | None, _option(COMPARING, "N", "The most objects to compare (10,000).")
    ] = None,
    knowledge: Annotated[
        list[str] | None,
        _option(EXPLAINING, "TABLE", "What you know of the classes, as CSV or .xlsx. Repeatable."),
    ] = None,
    pair: Annotated[
        list[str] | None, _option(EXPLAINING, "'A vs B'", "Two classes to set apart. Repeatable.")
    ] = None,
    confusions: Annotated[
        int | None, _option(EXPLAINING, "N", "How many of the most confused pairs to explain (10).")
    ] = None,
    rule_search: Annotated[
        str | None, _option(EXPLAINING, "NAME", "bitset (the default) or pysubgroup.")
    ] = None,
    rule_depth: Annotated[
        int | None, _option(EXPLAINING, "N", "The most literals in a rule (3).")
    ] = None,
    jaccard: Annotated[
        float | None,
        _option(EXPLAINING, "X", "The overlap that gives a neuron an attribute (0.5)."),
    ] = None,
    seed: options.Seed = 0,
    server: options.Server = None,
) -> None:
    """Report what one or several models have learned, and how they differ."""
    from conceptviews.api.running import run_into
    from conceptviews_shared.messages.jobs import parse_job

    preprocessing = _given(
        size=image_size,
        crop=crop,
        interpolation=interpolation,
        channels=channels,
        pixel_range=pixel_range,
        mean=mean,
        std=std,
    )
    for_models = _given(preprocessing=preprocessing or None, classes=classes, layer=layer)
    if for_models and not model:
        raise typer.BadParameter("--classes, --layer and preprocessing apply to a --model")
    fields = _given(
        kind="analyze",
        models=[{"source": source, "trust": trust, **for_models} for source in model or ()],
        data=data,
        views=view,
        knowledge=knowledge,
        scaling=_given(
            scale=scale,
            object_threshold=object_threshold,
            class_threshold=class_threshold,
            levels=levels,
        ),
        comparison=_given(solver=gw_solver, sample=sample),
        lattice=_given(zoom=zoom, budget=lattice_budget),
        explanation=_given(
            pairs=pair,
            confusions=confusions,
            rules=_given(search=rule_search, depth=rule_depth, jaccard=jaccard),
        ),
        seed=seed,
    )
    typer.echo(run_into(out, parse_job(fields), server=server))


def _given(**fields: object) -> dict[str, object]:
    """Without the options that were left out, so that defaults stand in the messages alone."""
    return {name: value for name, value in fields.items() if value is not None}
