"""`conceptviews documents train`, `predict` and `evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from conceptviews.cli.options import AsJson, LabelColumn, Seed, Server, TextColumn, option

documents = typer.Typer(
    help="Classify documents with concept lattices, and show the concepts behind each decision.",
    no_args_is_help=True,
)
commands = typer.Typer()
commands.add_typer(documents, name="documents")

PRINTED_CONCEPTS = 5
CLASSIFIERS = "default|lazy|edge|containment"
SHARED = ("keywords", "keywords_per_class", "min_support", "max_counterexamples", "seed", "abstain")

Labelled = Annotated[
    Path,
    typer.Argument(
        metavar="FOLDER",
        help="Class folders of text files, an archive of them, "
        "or a CSV or JSON Lines file with text and label.",
    ),
]
Keywords = Annotated[
    str | None,
    option("yake|chi2", "How lazy, edge and containment choose keywords. Default: yake."),
]
KeywordCount = Annotated[
    int | None,
    option("N", "Default: 10 by YAKE, 25 by chi2, all for `default`."),
]
MinSupport = Annotated[int, option("N", "The fewest documents that a concept may have.")]
Counterexamples = Annotated[int, option("K", "The lazy score leaves out concepts that have more.")]
ABSTAIN = typer.Option(
    "--abstain/--always-answer",
    help="Give a text with no evidence no class, or else the commonest one.",
)


@documents.command()
def train(
    context: typer.Context,
    folder: Labelled,
    out: Annotated[Path, option("MODEL", "The file for the model.")],
    classifier: Annotated[str, option("NAME", f"One of {CLASSIFIERS}.")] = "default",
    keywords: Keywords = None,
    keywords_per_class: KeywordCount = None,
    min_support: MinSupport = 0,
    max_counterexamples: Counterexamples = 20,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    report: Annotated[
        Path | None, option("FILE", "Cross-validate too, for an HTML report.")
    ] = None,
    seed: Seed = 0,
    abstain: Annotated[bool, ABSTAIN] = True,
    as_json: AsJson = False,
    server: Server = None,
) -> None:
    """Train a classifier and save it."""
    from conceptviews.cli.documents_text import print_training
    from conceptviews.documents.steps import MODEL_FILE

    job = {
        "kind": "documents-train",
        "documents": folder,
        "columns": {"text": text_column, "label": label_column},
        "classifier": classifier,
        **{name: context.params[name] for name in SHARED},
        "report": report is not None,
    }
    result = _run(job, {MODEL_FILE: out, "report.html": report}, server)
    if as_json:
        typer.echo(json.dumps(result))
    else:
        print_training(result, out)


@documents.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="From `documents train`.")],
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Text files, or folders, archives or tables."),
    ],
    top: Annotated[
        int | None,
        option(
            "N", f"Concepts to list for each. Default: {PRINTED_CONCEPTS}, and all with --json."
        ),
    ] = None,
    report: Annotated[Path | None, option("FILE", "An HTML page with the keywords marked.")] = None,
    text_column: TextColumn = None,
    abstain: Annotated[bool | None, ABSTAIN] = None,
    as_json: AsJson = False,
    server: Server = None,
) -> None:
    """Classify documents, and show the concepts behind each decision."""
    from conceptviews.cli.documents_text import print_predictions

    shown = PRINTED_CONCEPTS if top is None else top
    job = {
        "kind": "documents-predict",
        "model": model,
        "files": files,
        "columns": {"text": text_column},
        "top": top if as_json or report else shown,
        "abstain": abstain,
        "report": report is not None,
    }
    predictions = _run(job, {"report.html": report}, server)["predictions"]
    if as_json:
        typer.echo(json.dumps(predictions))
    else:
        print_predictions(predictions, shown)


@documents.command()
def evaluate(
    context: typer.Context,
    folder: Labelled,
    folds: Annotated[int, option("N", "How many folds.")] = 10,
    classifier: Annotated[
        list[str] | None,
        option("NAME", f"Only these of {CLASSIFIERS}|tfidf. May be repeated."),
    ] = None,
    keywords: Keywords = None,
    keywords_per_class: KeywordCount = None,
    min_support: MinSupport = 0,
    max_counterexamples: Counterexamples = 20,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    out: Annotated[Path | None, option("DIR", "A folder for the report and results.")] = None,
    seed: Seed = 0,
    abstain: Annotated[bool, ABSTAIN] = True,
    as_json: AsJson = False,
    server: Server = None,
) -> None:
    """Cross-validate the classifiers, with TF-IDF and a linear SVM beside them."""
    from conceptviews.cli.documents_text import print_evaluation

    job = {
        "kind": "documents-evaluate",
        "documents": folder,
        "columns": {"text": text_column, "label": label_column},
        "folds": folds,
        "classifiers": classifier or None,
        **{name: context.params[name] for name in SHARED},
    }
    targets = {name: out and out / name for name in ("result.json", "report.html")}
    result = _run(job, targets, server)
    if as_json:
        typer.echo(json.dumps(result))
    else:
        print_evaluation(result, targets["report.html"])


def _run(job: dict[str, Any], targets: dict[str, Path | None], server: str | None) -> Any:
    """Run the job, save the files that have a target, and return its result."""
    from conceptviews.cli.documents_text import print_notices
    from conceptviews.client.running import run_to_files
    from conceptviews.registry import parse_job

    result = run_to_files(targets, parse_job(job), server=server).result()
    print_notices(result["notices"])
    return result
