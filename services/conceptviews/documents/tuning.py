"""Training the default classifier, whose settings are chosen on its training documents alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from conceptviews.documents.corpus import Corpus
from conceptviews.documents.folds import assign_folds
from conceptviews.documents.generators import generated_concepts
from conceptviews.documents.keywords import chi2_keywords, combined
from conceptviews.documents.model import Model, predict
from conceptviews.documents.weighting import learn_weights, presence, rarity_of
from conceptviews_shared.messages.document_results import LatticeSize, Training, Tuning
from conceptviews_shared.messages.documents import Recipe

INNER_FOLDS = 3
# A word of a single document is noise, except in a class that is too small for words to repeat.
SMALL_CLASS = 10
# Each setting's choices. The first is where the search starts, and it wins a tie.
KEYWORDS_PER_CLASS = (50, 200, 800)
PAIRS_PER_CLASS = (0, 100)
PENALTIES = (0.01, 0.3)


@dataclass(frozen=True)
class _Candidates:
    """Training documents, with the most keywords that any setting will ask for."""

    recipe: Recipe
    corpus: Corpus
    ranked: Sequence[Sequence[str]]
    min_supports: Sequence[int]


def train_default(corpus: Corpus, recipe: Recipe) -> Model:
    counts = (recipe.keywords_per_class,) if recipe.keywords_per_class else KEYWORDS_PER_CLASS

    def candidates(training: Corpus) -> _Candidates:
        sizes = np.bincount(training.labels, minlength=len(training.classes))
        supports = [max(recipe.min_support, 1 if size < SMALL_CLASS else 2) for size in sizes]
        ranked = chi2_keywords(training, max(counts), supports)
        return _Candidates(recipe, training, ranked, supports)

    fold_of = assign_folds(corpus, INNER_FOLDS, recipe.seed)
    trials = [
        (candidates(corpus.subset(fold_of != fold)), corpus.subset(fold_of == fold))
        for fold in np.unique(fold_of)
    ]

    @cache
    def correct(tuning: Tuning) -> int:
        return sum(_correct(_fit(training, tuning), held_out) for training, held_out in trials)

    # One setting after the other: five trials, where every combination would be twelve.
    best = Tuning(keywords_per_class=counts[0], pairs_per_class=0, penalty=PENALTIES[0])
    choices = {
        "keywords_per_class": counts,
        "pairs_per_class": PAIRS_PER_CLASS,
        "penalty": PENALTIES,
    }
    for setting, values in choices.items():
        best = max((best.model_copy(update={setting: value}) for value in values), key=correct)
    return _fit(candidates(corpus), best)


def _correct(model: Model, held_out: Corpus) -> int:
    return int(np.sum(predict(model, held_out.words.of(model.keywords)) == held_out.labels))


def _fit(candidates: _Candidates, tuning: Tuning) -> Model:
    corpus = candidates.corpus
    chosen = [words[: tuning.keywords_per_class] for words in candidates.ranked]
    keywords = combined(chosen)
    column = {keyword: index for index, keyword in enumerate(keywords)}
    counts = corpus.words.of(keywords)
    incidence = counts.sign()
    ranked = [[column[word] for word in words] for words in chosen]
    concepts = generated_concepts(
        incidence, corpus.labels, ranked, tuning.pairs_per_class, candidates.min_supports
    )
    present = presence(counts, rarity_of(incidence), concepts)
    weights = learn_weights(present, concepts.owner, corpus.labels, tuning.penalty)
    used = np.flatnonzero(weights)
    sizes = np.bincount(concepts.owner[used], minlength=len(corpus.classes))
    training = Training(
        classifier="default",
        keyword_source="chi2",
        keywords=len(keywords),
        lattices=[
            LatticeSize(concepts=size, covers=None, min_support=support)
            for size, support in zip(sizes, candidates.min_supports, strict=True)
        ],
        tuning=tuning,
    )
    return Model(
        candidates.recipe,
        training,
        corpus.classes,
        keywords,
        corpus.names,
        corpus.labels,
        incidence,
        concepts[used],
        weights[used],
    )
