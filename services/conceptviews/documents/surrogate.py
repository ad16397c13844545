"""A text model explained by document concepts: the default classifier, fitted to its answers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from conceptviews.documents.corpus import Corpus
from conceptviews.documents.default import train_default
from conceptviews.documents.evaluation import predict_by_svm, try_model
from conceptviews.documents.results import ImitatedClass, Recipe, TextConcepts
from conceptviews.documents.top_concepts import top_concepts
from conceptviews_shared.stats.arrays import commonest_share

FOLDS = 5
FEWEST_TEXTS, MOST_TEXTS = 20, 20_000
MOST_CHARACTERS = 10_000_000
EXAMPLES = 3
DISAGREEMENTS = 8


def imitate(
    texts: Sequence[str], predictions: NDArray[np.integer], classes: Sequence[str], seed: int = 0
) -> TextConcepts | None:
    """None if there are too few different texts, or the model gives them all one class."""
    rows = _sample(texts, seed)
    given, answers = np.unique(predictions[rows], return_inverse=True)
    names, read = list(map(str, rows)), [texts[row] for row in rows]
    corpus = Corpus.of(names, read, answers, [classes[each] for each in given])
    if len(given) < 2 or corpus.distinct < FEWEST_TEXTS:
        return None

    fold_of, recipe = corpus.folds(FOLDS, seed), Recipe(seed=seed, abstain=False)
    folds, chances, by_svm = [], np.zeros((len(rows), len(given))), np.zeros_like(answers)
    for held_out in (fold_of == fold for fold in range(FOLDS)):
        training, asked = corpus.subset(~held_out), corpus.subset(held_out).texts
        folds.append(try_model(train_default(training, recipe), corpus, held_out, explained=False))
        chances[held_out] = folds[-1].probabilities
        by_svm[held_out] = predict_by_svm(training, asked, seed, word_pairs=True)

    agreed, surest = chances.argmax(axis=1) == answers, np.argsort(-chances.max(axis=1))
    return TextConcepts(
        texts=len(rows),
        fidelity=agreed.mean(),
        svm_fidelity=np.mean(by_svm == answers),
        chance=commonest_share(answers),
        classes=[
            ImitatedClass(
                class_=corpus.classes[label],
                texts=np.sum(own := answers == label),
                fidelity=agreed[own].mean(),
                top_concepts=concepts,
                examples=rows[surest[(agreed & own)[surest]][:EXAMPLES]].tolist(),
            )
            for label, concepts in enumerate(top_concepts(corpus, folds))
        ],
        disagreements=rows[surest[~agreed[surest]][:DISAGREEMENTS]].tolist(),
    )


def _sample(texts: Sequence[str], seed: int) -> NDArray[np.intp]:
    """The rows that have a text, or as many of them as can be fitted in about a minute."""
    rows = np.flatnonzero([bool(text.strip()) for text in texts])
    rows = np.random.default_rng(seed).permutation(rows)[:MOST_TEXTS]
    within = np.cumsum([len(texts[row]) for row in rows.tolist()]) <= MOST_CHARACTERS
    return np.sort(rows[: max(within.sum(), FEWEST_TEXTS)])
