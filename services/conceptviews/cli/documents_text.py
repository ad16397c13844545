"""The results of the `documents` commands, for a terminal."""

from pathlib import Path
from typing import Any

import typer

NAMED_KEYWORDS = 6


def _say(line: str, *, err: bool = False) -> None:
    """Names of files and classes are users' text, and must not steer the terminal."""
    typer.echo("".join(c if c.isprintable() else " " for c in line), err=err)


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
        _say(f"{prediction['file']}: {prediction['class']} (score {prediction['score']:.4g})")
        for concept in prediction["concepts"][:shown]:
            _say(
                f"  {concept['contribution']:9.4g}  {_keywords(concept['keywords'])}  "
                f"(support {concept['support']:,}, "
                f"counterexamples {concept['counterexample_count']:,})"
            )
        others = prediction["concepts"][shown:]
        if rest := prediction["rest"] + sum(concept["contribution"] for concept in others):
            _say(f"  {rest:9.4g}  other concepts")
        if second := prediction["runner_up"]:
            _say(
                f"  runner-up: {second['class']} (score {second['score']:.4g}): "
                f"{_keywords(second['keywords'])}"
            )


def _keywords(keywords: list[str]) -> str:
    more = ", ..." if keywords[NAMED_KEYWORDS:] else ""
    return ", ".join(keywords[:NAMED_KEYWORDS]) + more or "no keyword"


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
    if report:
        _say(f"Report: {report}")
