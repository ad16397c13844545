"""Why a document got its class: the terms of its score, by the keywords that they rest on."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, reduce
from operator import and_, or_

import numpy as np
from numpy.typing import NDArray

from conceptviews.documents.concepts import columns_of
from conceptviews.documents.model import TOKENISERS, UNDECIDED, Model, Scored, score
from conceptviews.documents.results import Mark, Match, Prediction, Reason, RunnerUp

NAMED_DOCUMENTS = 10
RUNNER_UP_KEYWORDS = 8
_KEPT_BITS = 2**30

_Shown = tuple[tuple[int, ...], Match]
"""The part of a concept that stands in the text, which is all that a reader can check."""
_Terms = list[tuple[_Shown, float]]


def explain(
    model: Model, names: Sequence[str], texts: Sequence[str], top: int | None = None
) -> Iterator[Prediction]:
    """Yield each text's decision, with its `top` strongest reasons, or all."""
    counts, describe, terms_of = model.count(texts), _describer(model), _term_reader(model)
    rows = ((run, row) for run in score(model, counts) for row in range(len(run.scores)))
    for document, (run, row) in enumerate(rows):
        present = set(columns_of(counts, document).tolist())
        winner, grounded = int(run.predicted[row]), run.grounded[row]
        decided = winner != UNDECIDED
        terms, runner_up = terms_of(run, row, winner, present) if grounded else [], None
        reasons = [
            describe(winner, shown).model_copy(update={"contribution": term})
            for shown, term in terms[:top]
        ]
        if grounded and run.scores[row, second := int(run.ranked[row, 1])]:
            others = terms_of(run, row, second, present)
            leading = list(dict.fromkeys(each for (keywords, _), _ in others for each in keywords))
            runner_up = RunnerUp(
                class_=model.classes[second],
                score=run.scores[row, second],
                keywords=[model.keywords[each] for each in leading[:RUNNER_UP_KEYWORDS]],
            )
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
            runner_up=runner_up,
        )


def _term_reader(model: Model) -> Callable[[Scored, int, int, set[int]], _Terms]:
    @cache
    def cues_of(concept: int) -> tuple[list[int], int]:
        return sorted(model.concepts.cues_of(concept).tolist()), int(model.concepts.needed[concept])

    def terms_of(run: Scored, row: int, label: int, present: set[int]) -> _Terms:
        """The class's terms, strongest first, with those that rest on the same keywords added up.

        What rests on no keyword explains nothing, and comes last.
        """
        cells = slice(run.terms.indptr[row], run.terms.indptr[row + 1])
        found, terms = run.terms.indices[cells], run.terms.data[cells]
        kept = model.concepts.owner[found] == label
        sums: dict[_Shown, float] = defaultdict(float)
        for concept, term in sorted(zip(found[kept].tolist(), terms[kept].tolist(), strict=True)):
            cues, needed = cues_of(concept)
            shown = tuple(filter(present.__contains__, cues))
            sums[shown, "any" if needed < len(shown) else "all"] += term
        return sorted(sums.items(), key=lambda item: (not item[0][0], -item[1]))

    return terms_of


def _describer(model: Model) -> Callable[[int, _Shown], Reason]:
    """Sets of training documents are the bits of integers, with the first document highest."""
    size, by_keyword = len(model.labels), model.incidence.T.tocsr()

    def as_bits(documents: NDArray[np.integer] | slice) -> int:
        flags = np.zeros(size, bool)
        flags[documents] = True
        return int.from_bytes(np.packbits(flags).tobytes()) >> -size % 8

    def first_few(documents: int) -> list[int]:
        found: list[int] = []
        while documents and len(found) < NAMED_DOCUMENTS:
            found.append(size - (length := documents.bit_length()))
            documents ^= 1 << length - 1
        return found

    remembered, everyone = lru_cache(_KEPT_BITS // max(size, 1)), as_bits(slice(None))
    having = remembered(lambda keyword: as_bits(columns_of(by_keyword, keyword)))
    of_class = remembered(lambda label: as_bits(np.flatnonzero(model.labels == label)))
    keywords_of = lru_cache(2**12)(lambda row: set(columns_of(model.incidence, row).tolist()))

    @cache
    def describe(label: int, shown: _Shown) -> Reason:
        """What the training documents say of these keywords."""
        keywords, match = shown
        sets = map(having, keywords)
        holders = reduce(or_, sets) if match == "any" else reduce(and_, sets, everyone)
        others = holders ^ (extent := holders & of_class(label))
        named = first_few(extent)
        shared: Iterable[int] = range(len(model.keywords))
        shared = set.intersection(*map(keywords_of, named)) if named else shared
        if extent.bit_count() > len(named):
            shared = [keyword for keyword in shared if having(keyword) & extent == extent]
        return Reason(
            keywords=[model.keywords[keyword] for keyword in keywords],
            match=match,
            contribution=0,
            intent=[model.keywords[keyword] for keyword in sorted(shared)],
            support=extent.bit_count(),
            documents=[model.documents[row] for row in named],
            counterexample_count=others.bit_count(),
            counterexamples=[model.documents[row] for row in first_few(others)],
        )

    return describe
