"""`conceptviews audit`, `analyze` and `run`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from conceptviews.cli import options
from conceptviews.cli.diff import exit_on_regression
from conceptviews.cli.options import flag, given, number, repeatable, text, with_options

commands = typer.Typer()

_MODELS = "Models and data"
_INPUTS = {
    **options.PREDICTIONS,
    **options.EMBEDDING,
    "model": repeatable(
        "MODEL",
        "A file or folder, hf:OWNER/NAME, timm:NAME, torchvision:NAME, keras:NAME or "
        "package.module:function.",
        _MODELS,
    ),
    "data": text(
        "DATA", "Images or texts in a folder, archive or table; an .npz; bucket:PREFIX.", _MODELS
    ),
    "view": repeatable("FILE", "An .npz of activations and weights.", _MODELS),
    "heat_maps": number("N", "How many images or texts get heat maps (600).", _MODELS),
    **options.TRIGGERS,
    **options.TABLES,
    **options.MODEL,
    **options.INNER_LAYER,
}

_SYMBOLS, _COMPARING, _EXPLAINING = "Symbols and lattices", "Comparing models", "Explanations"
_ANALYSES = {
    "scale": text("NAME", "auto (default), dichotomic, top-k, relative, graded.", _SYMBOLS),
    "object_threshold": text(
        "CUT", "For activations: a number (0), mean, median, neuron-median, kde.", _SYMBOLS
    ),
    "class_threshold": text("CUT", "The same, for weights.", _SYMBOLS),
    "levels": number("N", "The levels of the graded scale.", _SYMBOLS),
    "zoom": repeatable("CLASS", "Draw this class's concepts.", _SYMBOLS),
    "lattice_budget": number("N", "The work that one count of concepts may take.", _SYMBOLS),
    "gw_solver": text("NAME", "For Gromov-Wasserstein: auto or pot.", _COMPARING),
    "sample": number("N", "The most rows to compare (10,000).", _COMPARING),
    "name_features": flag(
        "--name-features",
        "Suggest names for slices, features and neurons. For images, this downloads SigLIP "
        "(0.8 GB).",
        _EXPLAINING,
    ),
    "vocabulary": text(
        "FILE", "As --name-features, with your own phrases, one a line.", _EXPLAINING
    ),
    "naming_model": text(
        "MODEL", "As --name-features, with another SigLIP or CLIP model.", _EXPLAINING
    ),
    "knowledge": repeatable("TABLE", "What you know of the classes, as CSV or .xlsx.", _EXPLAINING),
    "pair": repeatable("'A vs B'", "Two classes to set apart.", _EXPLAINING),
    "confusions": number("N", "How many of the most confused pairs to explain (10).", _EXPLAINING),
    "rule_search": text("NAME", "bitset (the default) or pysubgroup.", _EXPLAINING),
    "rule_depth": number("N", "The most literals in a rule (3).", _EXPLAINING),
    "jaccard": text("X", "The overlap that gives a neuron an attribute (0.5).", _EXPLAINING),
}


@commands.command()
@with_options(_INPUTS)
def audit(
    context: typer.Context, out: options.Out, seed: options.Seed = 0, server: options.Server = None
) -> None:
    """Report where a model fails, and which labels to check. Its predictions are enough."""
    _report(out, {"kind": "audit", "seed": seed, **_input_fields(context.params)}, server)


@commands.command()
@with_options(_INPUTS, _ANALYSES)
def analyze(
    context: typer.Context, out: options.Out, seed: options.Seed = 0, server: options.Server = None
) -> None:
    """Report what one or several models have learned, where they fail, and how they differ."""

    def of(*same: str, **renamed: str) -> dict[str, object]:
        """The fields that were given, each from the option of the same name or the one named."""
        names = {name: name for name in same} | renamed
        return given(**{field: context.params[name] for field, name in names.items()})

    naming = of("name_features", "vocabulary", model="naming_model")
    naming = naming and naming | of("device", "precision")
    rules = of("jaccard", search="rule_search", depth="rule_depth")
    fields = {
        "kind": "analyze",
        "seed": seed,
        **_input_fields(context.params, also_for=naming),
        **of("knowledge"),
        "naming": naming,
        "scaling": of("scale", "object_threshold", "class_threshold", "levels"),
        "comparison": of("sample", solver="gw_solver"),
        "lattice": of("zoom", budget="lattice_budget"),
        "explanation": of("confusions", pairs="pair") | {"rules": rules},
    }
    _report(out, fields, server)


def _input_fields(typed: Mapping[str, Any], also_for: Iterable[str] = ()) -> dict[str, object]:
    return given(
        models=options.model_inputs(typed, also_for),
        data=typed["data"],
        views=typed["view"],
        heat_maps=typed["heat_maps"],
        triggers=typed["triggers"],
        **options.table_fields(typed),
    )


def _report(out: Path, fields: dict[str, object], server: str | None) -> None:
    from conceptviews.client.running import run_into
    from conceptviews.registry import parse_job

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
