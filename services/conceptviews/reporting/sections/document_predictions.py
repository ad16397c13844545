"""Each decision: the text with its keywords marked, and the concepts that add up to its score."""

from collections import Counter
from dataclasses import dataclass

from conceptviews.reporting.html import counted, listing, render
from conceptviews.reporting.page import Finding, Section
from conceptviews_shared.messages.document_results import Excerpts, Prediction, Predictions

LISTED_CONCEPTS = 10
MOST_ROWS = 5000


@dataclass(frozen=True)
class Passage:
    text: str
    share: float | None = None
    """For a keyword, its part of the score, where the strongest has 1."""


@dataclass(frozen=True)
class Decision:
    prediction: Prediction
    passages: list[Passage]
    characters_left_out: int


def prediction_sections(result: Predictions, excerpts: Excerpts) -> list[Section]:
    predictions = result.predictions
    decisions = [
        Decision(prediction, _passages(text, prediction), length - len(text))
        for prediction, text, length in zip(
            predictions, excerpts.texts, excerpts.lengths, strict=False
        )
    ]
    tally = Counter(prediction.class_ for prediction in predictions)
    findings = [Finding(notice.message, warning=True) for notice in result.notices]
    if given := [f"“{name}” ({size:,})" for name, size in tally.most_common() if name is not None]:
        findings.append(Finding(f"The documents went to {listing(given, 6)}."))
    if tally[None]:
        findings.append(Finding(f"There is no evidence in {counted(tally[None], 'document')}."))
    overview = render(
        "documents/predictions.html",
        predictions=predictions[:MOST_ROWS],
        total=len(predictions),
        explained=len(decisions),
    )
    reasons = render("documents/decisions.html", decisions=decisions, listed=LISTED_CONCEPTS)
    return [
        Section("predictions", "Predictions", overview, findings),
        Section("decisions", "The concepts behind them", reasons, (), ("documents.css",)),
    ]


def _passages(text: str, prediction: Prediction) -> list[Passage]:
    shares = dict.fromkeys((mark.keyword for mark in prediction.marks), 0.0)
    for concept in prediction.concepts:
        for keyword in concept.keywords:
            shares[keyword] += concept.contribution / len(concept.keywords)
    strongest = max(shares.values(), default=0) or 1
    passages, done = [], 0
    for mark in prediction.marks:
        if mark.end <= len(text):
            marked = Passage(text[mark.start : mark.end], shares[mark.keyword] / strongest)
            passages += [Passage(text[done : mark.start]), marked]
            done = mark.end
    return [*passages, Passage(text[done:])]
