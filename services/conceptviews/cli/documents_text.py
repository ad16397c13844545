"""The results of the `documents` commands, for a terminal."""

from pathlib import Path
from typing import Any

import typer

from conceptviews_shared.records import printable

NAMED_KEYWORDS = 6
NAMED_GROUPS = 3
JOINED_BY = {"all": " + ", "any": " or "}


def _say(line: str, *, err: bool = False) -> None:
    typer.echo(printable(line), err=err)


def print_notices(notices: list[Any]) -> None:
    for notice in notices:
        _say(f"warning: {notice['message']}", err=True)


def print_training(result: Any, model: Path) -> None:
    concepts = sum(lattice["concepts"] for lattice in result["lattices"])
    _say(
        f"Trained the {result['classifier']} classifier on {result['documents']:,} documents of "
        f"{len(result['classes'])} classes: {result['keywords']:,} keywords, {concepts:,} concepts."
    )
    _say(f"Model: {model}")


def print_predictions(predictions: list[Any], shown: int) -> None:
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


def print_evaluation(result: Any, report: Path | None) -> None:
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
