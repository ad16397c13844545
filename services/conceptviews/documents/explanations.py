"""Why a document got its class: the terms of its score, by the keywords that they rest on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from conceptviews.documents.concepts import columns_of
from conceptviews.documents.model import TOKENISERS, UNDECIDED, Model, Scored, score
from conceptviews.documents.results import Mark, Match, Passage, Prediction, Reason, RunnerUp

NAMED_DOCUMENTS = 10
RUNNER_UP_KEYWORDS = 8


def explain(
    model: Model, names: Sequence[str], texts: Sequence[str], top: int | None = None
) -> Iterator[Prediction]:
    """Each text's decision, with its `top` strongest reasons, or all."""
    counts = model.count(texts)
    explainer = _Explainer(model, model.incidence.T.tocsr(), top)
    for run in score(model, counts):
        for row, document in enumerate(range(len(texts))[run.rows]):
            present = set(columns_of(counts, document).tolist())
            yield explainer.prediction(names[document], texts[document], present, run, row)


class _Shown(NamedTuple):
    """The part of a concept that stands in the text, which is all that a reader can check."""

    label: int
    keywords: tuple[int, ...]
    match: Match


@dataclass(frozen=True)
class _Explainer:
    model: Model
    having: csr_array
    """Keywords x training documents."""
    top: int | None
    described: dict[_Shown, Reason] = field(default_factory=dict)

    def prediction(
        self, name: str, text: str, present: set[int], run: Scored, row: int
    ) -> Prediction:
        model, winner, grounded = self.model, int(run.predicted[row]), run.grounded[row]
        decided = winner != UNDECIDED
        terms = self._terms(run, row, winner, present) if grounded else []
        reasons = [
            self._describe(shown).model_copy(update={"contribution": term})
            for shown, term in terms[: self.top]
        ]
        listed = {keyword for reason in reasons for keyword in reason.keywords}
        places = TOKENISERS[model.tokeniser].places(text, listed)
        return Prediction(
            file=name,
            class_=model.classes[winner] if decided else None,
            score=run.scores[row, winner] if grounded else 0,
            probability=run.probabilities[row, winner] if decided and model.temperature else None,
            concepts=reasons,
            rest=sum(term for _, term in terms[len(reasons) :]),
            marks=[Mark(keyword=keyword, start=start, end=end) for keyword, start, end in places],
            runner_up=self._runner_up(run, row, present) if grounded else None,
        )

    def _terms(
        self, run: Scored, row: int, label: int, present: set[int]
    ) -> list[tuple[_Shown, float]]:
        """The class's terms, strongest first, with those that rest on the same keywords added up.

        What rests on no keyword explains nothing, and comes last.
        """
        concepts, cells = self.model.concepts, slice(*run.terms.indptr[row : row + 2])
        found, terms = run.terms.indices[cells], run.terms.data[cells]
        own = concepts.owner[found] == label
        sums: dict[_Shown, float] = defaultdict(float)
        for concept, term in sorted(zip(found[own].tolist(), terms[own].tolist(), strict=True)):
            shown = tuple(sorted(present.intersection(concepts.cues_of(concept).tolist())))
            match: Match = "any" if concepts.needed[concept] < len(shown) else "all"
            sums[_Shown(label, shown, match)] += term
        return sorted(sums.items(), key=lambda item: (not item[0].keywords, -item[1]))

    def _runner_up(self, run: Scored, row: int, present: set[int]) -> RunnerUp | None:
        second = int(np.argsort(-run.scores[row], kind="stable")[1])
        if run.scores[row, second] == 0:
            return None
        terms = self._terms(run, row, second, present)
        leading = dict.fromkeys(chain.from_iterable(shown.keywords for shown, _ in terms))
        return RunnerUp(
            class_=self.model.classes[second],
            score=run.scores[row, second],
            keywords=[self.model.keywords[each] for each in list(leading)[:RUNNER_UP_KEYWORDS]],
        )

    def _describe(self, shown: _Shown) -> Reason:
        """What the training documents say of these keywords."""
        if shown not in self.described:
            model = self.model
            had = np.zeros(len(model.labels), int)
            for keyword in shown.keywords:
                had[columns_of(self.having, keyword)] += 1
            holders = had >= (1 if shown.match == "any" else len(shown.keywords))
            own = model.labels == shown.label
            extent, others = np.flatnonzero(holders & own), np.flatnonzero(holders & ~own)
            shared = np.bincount(model.incidence[extent].indices, minlength=len(model.keywords))
            intent = np.flatnonzero(shared == len(extent))
            self.described[shown] = Reason(
                keywords=[model.keywords[keyword] for keyword in shown.keywords],
                match=shown.match,
                contribution=0,
                intent=[model.keywords[keyword] for keyword in intent.tolist()],
                support=len(extent),
                documents=self._named(extent),
                counterexample_count=len(others),
                counterexamples=self._named(others),
            )
        return self.described[shown]

    def _named(self, documents: NDArray[np.intp]) -> list[str]:
        return [self.model.documents[row] for row in documents[:NAMED_DOCUMENTS].tolist()]


EXPLAINED_DOCUMENTS = 200
"""How many decisions a page explains in full."""
MARKED_CONCEPTS = 10
SHOWN_WHOLE = 1200
AROUND = 60
"""Characters on each side of a mark."""
PLACES_OF_KEYWORD = 2

_LEFT_OUT = -1.0


def excerpt(text: str, prediction: Prediction) -> list[Passage]:
    shares: dict[str, float] = defaultdict(float)
    for concept in prediction.concepts[:MARKED_CONCEPTS]:
        for keyword in concept.keywords:
            shares[keyword] += concept.contribution / len(concept.keywords)
    marks = [mark for mark in prediction.marks if mark.keyword in shares]
    strongest = max(shares.values(), default=0) or 1

    # Each character's share. A word may stand in a phrase as well, and takes the stronger mark.
    level = np.zeros(len(text), np.float32)
    for mark in marks:
        stretch = level[mark.start : mark.end]
        np.maximum(stretch, shares[mark.keyword] / strongest, out=stretch)
    if len(text) > SHOWN_WHOLE:
        shown = np.full(len(text), False)
        shown[_between_words(text, 0, 0 if marks else SHOWN_WHOLE)] = True
        for _, places in groupby(sorted(marks, key=lambda m: m.keyword), lambda m: m.keyword):
            for mark in list(places)[:PLACES_OF_KEYWORD]:
                shown[_between_words(text, mark.start, mark.end)] = True
        level[~shown] = _LEFT_OUT

    starts = np.flatnonzero(np.diff(level, prepend=np.nan)).tolist()
    return [
        Passage(text="", left_out=end - start)
        if level[start] == _LEFT_OUT
        else Passage(text=text[start:end], share=level[start] or None)
        for start, end in zip(starts, [*starts[1:], len(text)], strict=False)
    ]


def _between_words(text: str, start: int, end: int) -> slice:
    """The mark with what stands around it, cut at spaces where there are any."""
    first, last = max(start - AROUND, 0), end + AROUND
    before = text.find(" ", first, start) if first else -1
    after = text.rfind(" ", end, last) if last < len(text) else -1
    return slice(first if before < 0 else before + 1, last if after < 0 else after)
