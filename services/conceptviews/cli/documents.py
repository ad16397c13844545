"""`conceptviews documents train`, `predict` and `evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from conceptviews.cli.options import (
    TABLES,
    AsJson,
    Seed,
    Server,
    TextColumn,
    given,
    number,
    option,
    text,
    with_options,
)

documents = typer.Typer(
    help="Classify documents with concept lattices, and show the concepts behind each decision.",
    no_args_is_help=True,
)
commands = typer.Typer()
commands.add_typer(documents, name="documents")

PRINTED_CONCEPTS = 5
NAMED_KEYWORDS = 6
NAMED_GROUPS = 3
JOINED_BY = {"all": " + ", "any": " or "}
CLASSIFIERS = "default|lazy|edge|containment"

Labelled = Annotated[
    Path,
    typer.Argument(
        metavar="FOLDER",
        help="Class folders of text files, an archive of them, "
        "or a CSV or JSON Lines file with text and label.",
    ),
]
ABSTAIN = typer.Option(
    "--abstain/--always-answer",
    help="Give a text with no evidence no class (the default), or else the commonest one.",
)
_RECIPE = {
    "keywords": text("yake|chi2", "How lazy, edge and containment choose keywords (yake)."),
    "keywords_per_class": number("N", "Default: 10 by YAKE, 25 by chi2, all for `default`."),
    "min_support": number("N", "The fewest documents that a concept may have (0)."),
    "max_counterexamples": number("K", "The lazy score leaves out concepts that have more (20)."),
    "abstain": Annotated[bool | None, ABSTAIN],
}
_COLUMNS = {name: TABLES[name] for name in ("text_column", "label_column")}


@documents.command()
@with_options(_RECIPE, _COLUMNS)
def train(
    context: typer.Context,
    folder: Labelled,
    out: Annotated[Path, option("MODEL", "The file for the model.")],
    classifier: Annotated[str, option("NAME", f"One of {CLASSIFIERS}.")] = "default",
    report: Annotated[
        Path | None, option("FILE", "Cross-validate too, for an HTML report.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    server: Server = None,
) -> None:
    """Train a classifier and save it."""
    from conceptviews.documents.steps import MODEL_FILE

    job = {
        "kind": "documents-train",
        "classifier": classifier,
        **_shared(folder, seed, context.params),
        "report": report is not None,
    }
    result = _run(job, {MODEL_FILE: out, "report.html": report}, server)
    if as_json:
        typer.echo(json.dumps(result))
    else:
        _print_training(result, out)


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
        _print_predictions(predictions, shown)


@documents.command()
@with_options(_RECIPE, _COLUMNS)
def evaluate(
    context: typer.Context,
    folder: Labelled,
    folds: Annotated[int, option("N", "How many folds.")] = 10,
    classifier: Annotated[
        list[str] | None,
        option("NAME", f"Only these of {CLASSIFIERS}|tfidf. May be repeated."),
    ] = None,
    out: Annotated[Path | None, option("DIR", "A folder for the report and results.")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    server: Server = None,
) -> None:
    """Cross-validate the classifiers, with TF-IDF and a linear SVM beside them."""
    job = {
        "kind": "documents-evaluate",
        "folds": folds,
        "classifiers": classifier or None,
        **_shared(folder, seed, context.params),
    }
    targets = {name: out and out / name for name in ("result.json", "report.html")}
    result = _run(job, targets, server)
    if as_json:
        typer.echo(json.dumps(result))
    else:
        _print_evaluation(result, targets["report.html"])


def _shared(folder: Path, seed: int, typed: dict[str, Any]) -> dict[str, object]:
    """The job's fields for the options that `train` and `evaluate` both take."""
    columns = {"text": typed["text_column"], "label": typed["label_column"]}
    return given(documents=folder, columns=columns, seed=seed, **{n: typed[n] for n in _RECIPE})


def _run(job: dict[str, Any], targets: dict[str, Path | None], server: str | None) -> Any:
    """Run the job, save the files that have a target, and return its result."""
    from conceptviews.client.running import run_to_files
    from conceptviews.registry import parse_job

    result = run_to_files(targets, parse_job(job), server=server).result()
    _print_notices(result["notices"])
    return result


def _say(line: str, *, err: bool = False) -> None:
    from conceptviews_shared.records import printable

    typer.echo(printable(line), err=err)


def _print_notices(notices: list[Any]) -> None:
    for notice in notices:
        _say(f"warning: {notice['message']}", err=True)


def _print_training(result: Any, model: Path) -> None:
    concepts = sum(lattice["concepts"] for lattice in result["lattices"])
    _say(
        f"Trained the {result['classifier']} classifier on {result['documents']:,} documents of "
        f"{len(result['classes'])} classes: {result['keywords']:,} keywords, {concepts:,} concepts."
    )
    _say(f"Model: {model}")


def _print_predictions(predictions: list[Any], shown: int) -> None:
    for prediction in predictions:
        if prediction["class"] is None:
            _say(f"{prediction['file']}: no evidence")
            continue
        basis = f"score {prediction['score']:.4g}" if prediction["concepts"] else "no evidence"
        if (probability := prediction.get("probability")) is not None:
            basis += f", probability {probability:.2f}"
        _say(f"{prediction['file']}: {prediction['class']} ({basis})")
        for concept in prediction["concepts"][:shown]:
            keywords = _keywords(concept["keywords"], JOINED_BY[concept.get("match", "all")])
            _say(
                f"  {concept['contribution']:9.4g}  {keywords}  "
                f"(support {concept['support']:,}, "
                f"counterexamples {concept['counterexample_count']:,})"
            )
        others = prediction["concepts"][shown:]
        if rest := prediction["rest"] + sum(concept["contribution"] for concept in others):
            _say(f"  {rest:9.4g}  other concepts")
        if second := prediction["runner_up"]:
            _say(
                f"  runner-up: {second['class']} (score {second['score']:.4g}): "
                f"{_keywords(second['keywords'], ', ')}"
            )


def _keywords(keywords: list[str], joint: str) -> str:
    more = ["..."] if keywords[NAMED_KEYWORDS:] else []
    return joint.join(keywords[:NAMED_KEYWORDS] + more) or "no keyword"


def _print_evaluation(result: Any, report: Path | None) -> None:
    _say(
        f"Accuracy over {result['folds']} folds of {result['documents']:,} documents "
        f"in {len(result['classes'])} classes:"
    )
    for name, tried in result["classifiers"].items():
        line = f"  {name:<12} {result['accuracy'][name]:.3f}"
        if tried["no_evidence"]:
            line += f"  (no evidence for {tried['no_evidence']:,})"
        if tried["held_out_edge_accuracy"] is not None:
            line += f"  ({tried['held_out_edge_accuracy']:.3f} on held-out edges)"
        _say(line)
        for group in (tried.get("audit") or {"slices": []})["slices"][:NAMED_GROUPS]:
            _say(
                f"    wrong on {group['error_rate']:.0%} of {group['objects']:,} documents, "
                f"against {group['expected_error_rate']:.0%} for their classes, "
                f"where {' and '.join(group['conditions'])}"
            )
    if report:
        _say(f"Report: {report}")
