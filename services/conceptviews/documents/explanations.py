"""Why a document got its class: the terms of its score, by the keywords that they rest on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from conceptviews.documents.concepts import columns_of
from conceptviews.documents.model import TOKENISERS, UNDECIDED, Model, Scored, score
from conceptviews.documents.results import Mark, Match, Prediction, Reason, RunnerUp

NAMED_DOCUMENTS = 10
RUNNER_UP_KEYWORDS = 8


class _Shown(NamedTuple):
    """The part of a concept that stands in the text, which is all that a reader can check."""

    label: int
    keywords: tuple[int, ...]
    match: Match


def explain(
    model: Model, names: Sequence[str], texts: Sequence[str], top: int | None = None
) -> Iterator[Prediction]:
    """Yield each text's decision, with its `top` strongest reasons, or all."""
    counts = model.count(texts)
    describe = cache(partial(_describe, model, model.incidence.T.tocsr()))
    rows = ((run, row) for run in score(model, counts) for row in range(len(run.scores)))
    for document, (run, row) in enumerate(rows):
        present = set(columns_of(counts, document).tolist())
        winner, grounded = int(run.predicted[row]), run.grounded[row]
        decided = winner != UNDECIDED
        terms = _terms(run, row, winner, present) if grounded else []
        reasons = [
            describe(shown).model_copy(update={"contribution": term}) for shown, term in terms[:top]
        ]
        listed = {keyword for reason in reasons for keyword in reason.keywords}
        places = TOKENISERS[model.tokeniser].places(texts[document], listed)
        yield Prediction(
            file=names[document],
            class_=model.classes[winner] if decided else None,
            score=run.scores[row, winner] if grounded else 0,
            probability=run.probabilities[row, winner] if decided and model.temperature else None,
            concepts=reasons,
            rest=sum(term for _, term in terms[len(reasons) :]),
            marks=[Mark(keyword=keyword, start=start, end=end) for keyword, start, end in places],
            runner_up=_runner_up(run, row, present) if grounded else None,
        )


def _terms(run: Scored, row: int, label: int, present: set[int]) -> list[tuple[_Shown, float]]:
    """The class's terms, strongest first, with those that rest on the same keywords added up.

    What rests on no keyword explains nothing, and comes last.
    """
    concepts, cells = run.model.concepts, slice(*run.terms.indptr[row : row + 2])
    found, terms = run.terms.indices[cells], run.terms.data[cells]
    kept = concepts.owner[found] == label
    sums: dict[_Shown, float] = defaultdict(float)
    for concept, term in sorted(zip(found[kept].tolist(), terms[kept].tolist(), strict=True)):
        shown = tuple(sorted(present.intersection(concepts.cues_of(concept).tolist())))
        match: Match = "any" if concepts.needed[concept] < len(shown) else "all"
        sums[_Shown(label, shown, match)] += term
    return sorted(sums.items(), key=lambda item: (not item[0].keywords, -item[1]))


def _runner_up(run: Scored, row: int, present: set[int]) -> RunnerUp | None:
    second = int(np.argsort(-run.scores[row], kind="stable")[1])
    if run.scores[row, second] == 0:
        return None
    terms = _terms(run, row, second, present)
    leading = dict.fromkeys(keyword for shown, _ in terms for keyword in shown.keywords)
    return RunnerUp(
        class_=run.model.classes[second],
        score=run.scores[row, second],
        keywords=[run.model.keywords[each] for each in list(leading)[:RUNNER_UP_KEYWORDS]],
    )


def _describe(model: Model, having: csr_array, shown: _Shown) -> Reason:
    """What the training documents say of these keywords. `having` is keywords x documents."""
    had = np.zeros(len(model.labels), int)
    for keyword in shown.keywords:
        had[columns_of(having, keyword)] += 1
    holders = had >= (1 if shown.match == "any" else len(shown.keywords))
    in_class = model.labels == shown.label
    extent, others = np.flatnonzero(holders & in_class), np.flatnonzero(holders & ~in_class)
    shared = np.bincount(model.incidence[extent].indices, minlength=len(model.keywords))
    return Reason(
        keywords=[model.keywords[keyword] for keyword in shown.keywords],
        match=shown.match,
        contribution=0,
        intent=[model.keywords[each] for each in np.flatnonzero(shared == len(extent)).tolist()],
        support=len(extent),
        documents=[model.documents[row] for row in extent[:NAMED_DOCUMENTS].tolist()],
        counterexample_count=len(others),
        counterexamples=[model.documents[row] for row in others[:NAMED_DOCUMENTS].tolist()],
    )
