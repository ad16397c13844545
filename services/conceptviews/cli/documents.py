"""`conceptviews documents train`, `predict` and `evaluate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from conceptviews.cli import options
from conceptviews.cli.options import AsJson, Fields, Option, Server, job_options, option, say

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
_ABSTAIN = Option(
    "--abstain/--always-answer",
    "Give a text with no evidence no class (the default), or else the commonest one.",
)
_TRAINING = [
    Option("--keywords yake|chi2", "How lazy, edge and containment choose keywords (yake)."),
    Option("--keywords-per-class N", "Default: 10 by YAKE, 25 by chi2, all for `default`."),
    Option("--min-support N", "The fewest documents that a concept may have (0)."),
    Option("--max-counterexamples K", "The lazy score leaves out concepts that have more (20)."),
    _ABSTAIN,
    options.SEED,
    *options.panel(options.TABLES_PANEL, options.TEXT_COLUMN, options.LABEL_COLUMN),
]


@documents.command()
@job_options(Option("--classifier NAME", f"One of {CLASSIFIERS}."), *_TRAINING)
def train(
    fields: Fields,
    folder: Labelled,
    out: Annotated[Path, option("MODEL", "The file for the model.")],
    report: Annotated[Path | None, option("FILE", "Cross-validate too, for a report.")] = None,
    as_json: AsJson = False,
    server: Server = None,
) -> None:
    """Train a classifier and save it."""
    fields.update(kind="documents-train", documents=folder, report=report is not None)
    result = options.run_job(fields, {"model.json": out, "report.html": report}, server)
    if as_json:
        options.say_json(result)
    else:
        _print_training(result, out)


@documents.command()
@job_options(_ABSTAIN, *options.panel(options.TABLES_PANEL, options.TEXT_COLUMN))
def predict(
    fields: Fields,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="From `documents train`.")],
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Text files, or folders, archives or tables."),
    ],
    top: Annotated[
        int | None, option("N", f"Concepts to list ({PRINTED_CONCEPTS}, and all with --json).")
    ] = None,
    report: Annotated[Path | None, option("FILE", "An HTML page with the keywords marked.")] = None,
    as_json: AsJson = False,
    server: Server = None,
) -> None:
    """Classify documents, and show the concepts behind each decision."""
    from conceptviews.documents.results import MARKED_CONCEPTS

    shown = PRINTED_CONCEPTS if top is None else top
    fields.update(kind="documents-predict", model=model, files=files, report=report is not None)
    # Listing all the concepts of long documents takes gigabytes, so only JSON does that.
    fields["top"] = top if as_json or top is not None else MARKED_CONCEPTS if report else shown
    predictions = options.run_job(fields, {"report.html": report}, server)["predictions"]
    if as_json:
        options.say_json(predictions)
    else:
        say(*_prediction_lines(predictions, shown))


@documents.command()
@job_options(
    Option("--folds N", "How many folds (10)."),
    Option("--classifier NAME...", f"Only these of {CLASSIFIERS}|tfidf.", "classifiers"),
    *_TRAINING,
)
def evaluate(
    fields: Fields,
    folder: Labelled,
    out: Annotated[Path | None, option("DIR", "A folder for the report and results.")] = None,
    as_json: AsJson = False,
    server: Server = None,
) -> None:
    """Cross-validate the classifiers, with TF-IDF and a linear SVM beside them."""
    fields.update(kind="documents-evaluate", documents=folder)
    targets = {name: out and out / name for name in ("result.json", "report.html")}
    result = options.run_job(fields, targets, server)
    if as_json:
        options.say_json(result)
    else:
        _print_evaluation(result, targets["report.html"])


def _print_training(result: Any, model: Path) -> None:
    concepts = sum(lattice["concepts"] for lattice in result["lattices"])
    say(
        f"Trained the {result['classifier']} classifier on {result['documents']:,} documents of "
        f"{len(result['classes'])} classes: {result['keywords']:,} keywords, {concepts:,} concepts."
    )
    say(f"Model: {model}")


def _prediction_lines(predictions: list[Any], shown: int) -> Iterator[str]:
    for prediction in predictions:
        if prediction["class"] is None:
            yield f"{prediction['file']}: no evidence"
            continue
        basis = f"score {prediction['score']:.4g}" if prediction["concepts"] else "no evidence"
        if (probability := prediction["probability"]) is not None:
            basis += f", probability {probability:.2f}"
        yield f"{prediction['file']}: {prediction['class']} ({basis})"
        for concept in prediction["concepts"][:shown]:
            keywords = _keywords(concept["keywords"], JOINED_BY[concept["match"]])
            yield (
                f"  {concept['contribution']:9.4g}  {keywords}  "
                f"(support {concept['support']:,}, "
                f"counterexamples {concept['counterexample_count']:,})"
            )
        others = prediction["concepts"][shown:]
        if rest := prediction["rest"] + sum(concept["contribution"] for concept in others):
            yield f"  {rest:9.4g}  other concepts"
        if second := prediction["runner_up"]:
            yield (
                f"  runner-up: {second['class']} (score {second['score']:.4g}): "
                f"{_keywords(second['keywords'], ', ')}"
            )


def _keywords(keywords: list[str], joint: str) -> str:
    more = ["..."] if keywords[NAMED_KEYWORDS:] else []
    return joint.join(keywords[:NAMED_KEYWORDS] + more) or "no keyword"


def _print_evaluation(result: Any, report: Path | None) -> None:
    say(
        f"Accuracy over {result['folds']} folds of {result['documents']:,} documents "
        f"in {len(result['classes'])} classes:"
    )
    for name, tried in result["classifiers"].items():
        line = f"  {name:<12} {result['accuracy'][name]:.3f}"
        if tried["no_evidence"]:
            line += f"  (no evidence for {tried['no_evidence']:,})"
        if tried["held_out_edge_accuracy"] is not None:
            line += f"  ({tried['held_out_edge_accuracy']:.3f} on held-out edges)"
        say(line)
        for group in (tried["audit"] or {"slices": []})["slices"][:NAMED_GROUPS]:
            fault = f"taken for {group['mistaken_for']}" if group["mistaken_for"] else "wrong"
            say(
                f"    {group['error_rate']:.0%} of {group['objects']:,} documents are {fault}, "
                f"against {group['expected_error_rate']:.0%} for their classes, "
                f"where {' and '.join(group['conditions'])}"
            )
    if report:
        say(f"Report: {report}")
