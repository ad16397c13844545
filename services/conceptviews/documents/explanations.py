"""Why a document got its class: the terms of its score, one for each concept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from conceptviews.documents.concepts import columns_of
from conceptviews.documents.model import UNDECIDED, Model, Scored, score
from conceptviews.documents.words import count_words, mark
from conceptviews_shared.messages.document_results import Prediction, Reason, RunnerUp

NAMED_DOCUMENTS = 10
RUNNER_UP_KEYWORDS = 8


def explain(
    model: Model, names: Sequence[str], texts: Sequence[str], top: int | None = None
) -> Iterator[Prediction]:
    counts = count_words(texts).of(model.keywords)
    explainer = _Explainer(model, model.incidence.T.tocsr())
    for run in score(model, counts):
        for row, document in enumerate(range(len(texts))[run.rows]):
            present = set(columns_of(counts, document).tolist())
            yield explainer.prediction(names[document], texts[document], present, run, row, top)


@dataclass(frozen=True)
class _Explainer:
    model: Model
    having: csr_array
    """Keywords x training documents."""
    described: dict[int, Reason] = field(default_factory=dict)

    def prediction(
        self, name: str, text: str, present: set[int], run: Scored, row: int, top: int | None
    ) -> Prediction:
        if (winner := run.predicted[row]) == UNDECIDED:
            return Prediction(
                file=name, class_=None, score=0, concepts=[], rest=0, marks=[], runner_up=None
            )
        concepts, terms = self._terms(run, row, winner)
        reasons = [
            self._describe(concept).model_copy(
                update={"keywords": self._matched(concept, present), "contribution": term}
            )
            for concept, term in zip(concepts[:top], terms, strict=False)
        ]
        return Prediction(
            file=name,
            class_=self.model.classes[winner],
            score=run.scores[row, winner],
            concepts=reasons,
            rest=sum(terms[len(reasons) :]),
            marks=mark(text, {keyword for reason in reasons for keyword in reason.keywords}),
            runner_up=self._runner_up(run, row, present),
        )

    def _terms(self, run: Scored, row: int, label: int) -> tuple[list[int], list[float]]:
        """The class's concepts that count for the document, and their terms, strongest first."""
        cells = slice(*run.terms.indptr[row : row + 2])
        concepts, terms = run.terms.indices[cells], run.terms.data[cells]
        own = np.flatnonzero(self.model.concepts.owner[concepts] == label)
        order = own[np.lexsort((concepts[own], -terms[own]))]
        return concepts[order].tolist(), terms[order].tolist()

    def _runner_up(self, run: Scored, row: int, present: set[int]) -> RunnerUp | None:
        second = np.argsort(-run.scores[row], kind="stable")[1]
        if run.scores[row, second] == 0:
            return None
        concepts, _ = self._terms(run, row, second)
        keywords = dict.fromkeys(
            keyword
            for concept in concepts[:RUNNER_UP_KEYWORDS]
            for keyword in self._matched(concept, present)
        )
        return RunnerUp(
            class_=self.model.classes[second],
            score=run.scores[row, second],
            keywords=list(keywords)[:RUNNER_UP_KEYWORDS],
        )

    def _matched(self, concept: int, present: set[int]) -> list[str]:
        cues = self.model.concepts.cues_of(concept).tolist()
        return [self.model.keywords[cue] for cue in cues if cue in present]

    def _describe(self, concept: int) -> Reason:
        """What can be said of a concept whatever the document."""
        if concept not in self.described:
            model, cues = self.model, self.model.concepts.cues_of(concept)
            holders = self.having[cues].sum(axis=0) >= model.concepts.needed[concept]
            own = model.labels == model.concepts.owner[concept]
            extent, others = np.flatnonzero(holders & own), np.flatnonzero(holders & ~own)
            intent = np.flatnonzero(model.incidence[extent].sum(axis=0) == len(extent))
            self.described[concept] = Reason(
                keywords=[],
                contribution=0,
                intent=[model.keywords[keyword] for keyword in intent.tolist()],
                support=len(extent),
                documents=self._named(extent),
                counterexample_count=len(others),
                counterexamples=self._named(others),
            )
        return self.described[concept]

    def _named(self, documents: NDArray[np.intp]) -> list[str]:
        return [self.model.documents[row] for row in documents[:NAMED_DOCUMENTS].tolist()]
