"""`conceptviews documents train`, `predict` and `evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from conceptviews.cli.options import AsJson, Seed, Server
from conceptviews_shared.errors import BadInput

documents = typer.Typer(
    help="Classify documents with concept lattices, and show the concepts behind each decision.",
    no_args_is_help=True,
)
commands = typer.Typer()
commands.add_typer(documents, name="documents")

PRINTED_CONCEPTS = 5
CLASSIFIERS = "default|lazy|edge|containment"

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
    typer.Option(
        metavar="yake|chi2", help="How lazy, edge and containment choose keywords. Default: yake."
    ),
]
KeywordCount = Annotated[
    int | None,
    typer.Option(metavar="N", help="Default: 10 by YAKE, 25 by chi2, tuned for `default`."),
]
MinSupport = Annotated[
    int, typer.Option(metavar="N", help="The fewest documents that a concept may have.")
]
Counterexamples = Annotated[
    int, typer.Option(metavar="K", help="The lazy score leaves out concepts that have more.")
]


@documents.command()
def train(
    folder: Labelled,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The file for the model.")],
    classifier: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of {CLASSIFIERS}.")
    ] = "default",
    keywords: Keywords = None,
    keywords_per_class: KeywordCount = None,
    min_support: MinSupport = 0,
    max_counterexamples: Counterexamples = 20,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Cross-validate too, for an HTML report.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    server: Server = None,
) -> None:
    """Train a classifier and save it."""
    from conceptviews.cli.documents_text import print_training
    from conceptviews_shared.messages.documents import MODEL_FILE

    job = {
        "kind": "documents-train",
        "documents": folder,
        "classifier": classifier,
        "keywords": keywords,
        "keywords_per_class": keywords_per_class,
        "min_support": min_support,
        "max_counterexamples": max_counterexamples,
        "report": report is not None,
        "seed": seed,
    }
    result = _run(job, {MODEL_FILE: out, "report.html": report}, [folder], server)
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
        typer.Option(
            metavar="N",
            help=f"Concepts to list for each. Default: {PRINTED_CONCEPTS}, and all with --json.",
        ),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An HTML page with the keywords marked.")
    ] = None,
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
        "top": top if as_json or report else shown,
        "report": report is not None,
    }
    predictions = _run(job, {"report.html": report}, [model, *files], server)["predictions"]
    if as_json:
        typer.echo(json.dumps(predictions))
    else:
        print_predictions(predictions, shown)


@documents.command()
def evaluate(
    folder: Labelled,
    folds: Annotated[int, typer.Option(metavar="N", help="How many folds.")] = 10,
    classifier: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"Only these of {CLASSIFIERS}|tfidf. May be repeated."),
    ] = None,
    keywords: Keywords = None,
    keywords_per_class: KeywordCount = None,
    min_support: MinSupport = 0,
    max_counterexamples: Counterexamples = 20,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder for the report and results.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    server: Server = None,
) -> None:
    """Cross-validate the classifiers, with TF-IDF and a linear SVM beside them."""
    from conceptviews.cli.documents_text import print_evaluation

    job = {
        "kind": "documents-evaluate",
        "documents": folder,
        "folds": folds,
        "classifiers": classifier or None,
        "keywords": keywords,
        "keywords_per_class": keywords_per_class,
        "min_support": min_support,
        "max_counterexamples": max_counterexamples,
        "seed": seed,
    }
    targets = {name: out and out / name for name in ("result.json", "report.html")}
    result = _run(job, targets, [folder], server)
    if as_json:
        typer.echo(json.dumps(result))
    else:
        print_evaluation(result, targets["report.html"])


def _run(
    job: dict[str, Any], targets: dict[str, Path | None], inputs: list[Path], server: str | None
) -> Any:
    """Run the job, save the files that have a target, and return its result."""
    from conceptviews.api.job_files import check_writable
    from conceptviews.api.running import run_job
    from conceptviews.cli.documents_text import print_notices
    from conceptviews_shared.messages.jobs import parse_job

    wanted = {name: target for name, target in targets.items() if target}
    taken = {path.resolve() for path in inputs}
    for target in wanted.values():
        check_writable(target)
        if target.resolve() in taken:
            raise BadInput(f"{target}: this would overwrite another of the command's files")
        taken.add(target.resolve())
    files = run_job(parse_job(job), server=server)
    files.save_as(wanted)
    result = files.result()
    print_notices(result["notices"])
    return result
