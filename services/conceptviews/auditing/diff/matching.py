"""Which features two models share, and which only one of them has.

Two dictionaries may cut the same knowledge up in different ways. So a feature counts as shared
when it can be recovered from the other model's activations, whether or not it is a feature there.
It also does when the other has a feature for the same rows: a narrow layer can tell many more
kinds of rows apart than a linear regression can recover from it.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from conceptviews.auditing.diff.pairing import Pairing
from conceptviews.auditing.diff.results import FeatureMatches, MatchedFeature
from conceptviews.auditing.features.features import fit_dictionary
from conceptviews.auditing.slices.whitening import unit_rows
from conceptviews_shared.stats.arrays import Floats
from conceptviews_shared.stats.minimizing import solve_positive

_COMPARED_ROWS = 8000
_FEWEST_ACTIVE, _EXAMPLES = 10, 6
# A feature can be judged if this much of it is recovered from its own model, and is that model's
# alone if the other gives less than this share of that.
_CLEAR, _ALONE = 0.5, 0.5
_COUNTERPART = 0.7
_PENALTY = 0.05
# In standard deviations. A share of next to nothing would be noise.
_LEAST_STRENGTH = 0.5


def match_features(pairing: Pairing, seed: int) -> FeatureMatches:
    """Compare the features that `learn_features` gives with this seed, if both views have any."""
    if not (pairing.old.neurons and pairing.new.neurons):
        return FeatureMatches(features=[])
    rows = np.random.default_rng(seed).permutation(len(pairing.new))[:_COMPARED_ROWS]
    views = pairing.old, pairing.new
    activations = [view.take(rows).activations for view in views]
    dictionaries = [fit_dictionary(view, seed)[0] for view in views]
    codes = [each.encode(x) for each, x in zip(dictionaries, activations, strict=True)]
    active = [unit_rows(_centred((each > 0).astype(np.float32)).T) for each in codes]
    strengths = np.hstack(
        [_centred(x) @ unit_rows(d.atoms).T for d, x in zip(dictionaries, activations, strict=True)]
    )
    recovered = [
        np.split(_recovered(x, strengths, np.hstack(codes)), [codes[0].shape[1]])
        for x in activations
    ]

    def of(model: Literal["old", "new"], side: int) -> Iterator[MatchedFeature]:
        own, other = recovered[side][side], recovered[1 - side][side]
        alike = active[side] @ active[1 - side].T
        for at, code in enumerate(codes[side].T):
            clear = own[at] >= _CLEAR and np.count_nonzero(code) >= _FEWEST_ACTIVE
            counterpart = f"f{alike[at].argmax()}" if alike[at].max() >= _COUNTERPART else None
            alone = other[at] < _ALONE * own[at] and not counterpart
            strongest = np.argsort(-code, kind="stable")[: min(_EXAMPLES, np.count_nonzero(code))]
            yield MatchedFeature(
                model=model,
                name=f"f{at}",
                share=np.mean(code > 0),
                from_own=own[at],
                from_other=other[at],
                status=("only here" if alone else "shared") if clear else "unclear",
                counterpart=counterpart,
                examples=rows[strongest].tolist(),
            )

    features = [*of("old", 0), *of("new", 1)]
    return FeatureMatches(features=sorted(features, key=lambda f: f.from_other - f.from_own))


def _centred(columns: Floats) -> Floats:
    return columns - columns.mean(axis=0)


def _recovered(activations: Floats, strengths: Floats, codes: Floats) -> Floats:
    """The share of each feature's strength, in the rows that have it, that a regression gives.

    Each half of the rows is guessed by a ridge regression that is fitted to the other.
    """
    rows = unit_rows(_centred(activations.astype(np.float64)).T).T.astype(np.float32)
    guesses, middle = np.zeros_like(strengths), len(rows) // 2
    halves = slice(middle), slice(middle, None)
    for fitted, judged in (halves, halves[::-1]) if middle else ():
        mean = rows[fitted].mean(axis=0)
        slopes = ridge(rows[fitted] - mean, _centred(strengths[fitted]))
        guesses[judged] = (rows[judged] - mean) @ slopes + strengths[fitted].mean(axis=0)
    guessed, whole = (np.sum(each, axis=0, where=codes > 0) for each in (guesses, strengths))
    marked = whole > _LEAST_STRENGTH * strengths.std(axis=0) * np.count_nonzero(codes, axis=0)
    return (guessed / np.where(marked, whole, np.inf)).clip(0, 1)


def ridge(inputs: Floats, targets: Floats) -> Floats:
    """The slopes of a ridge regression with no intercept."""
    # Solving takes cubic time, so it is done among the rows or the columns, whichever are fewer.
    penalty = _PENALTY * np.eye(min(inputs.shape), dtype=inputs.dtype)
    if len(inputs) < inputs.shape[1]:
        return inputs.T @ solve_positive(inputs @ inputs.T + penalty, targets)
    return solve_positive(inputs.T @ inputs + penalty, inputs.T @ targets)
