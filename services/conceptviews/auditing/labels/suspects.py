"""Labels that are more likely wrong than the model is.

They are ranked by the probability that the model gives the label. For the cut-off, suppose that a
share ε of labels was replaced by another class at random, and that the model's probabilities p are
right once its logits are divided by a temperature. A label y is then seen with the chance
(1 - ε) p(y) + ε (1 - p(y)) / (classes - 1). Maximum likelihood gives ε and the temperature, and so
each label's chance of being wrong.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from conceptviews.auditing.results import SuspectLabel, SuspectLabels
from conceptviews.auditing.slices.outcomes import Floats, Indices
from conceptviews_shared.views.view import UNLABELLED, View

COLUMNS = ("object", "label", "suggested", "score", "flagged")
_FITTED_LOGITS = 500_000
_LISTED = 24


@dataclass(frozen=True, eq=False)
class Ranking:
    """Of the labelled objects, the most suspect first."""

    rows: Indices
    suggested: Indices
    """The likeliest class other than the label."""
    scores: Floats
    """1 less the probability of the label."""
    flagged: int

    def table(self, view: View) -> Iterator[tuple[object, ...]]:
        labels = np.asarray(view.labels)[self.rows]
        entries = zip(self.rows.tolist(), labels, self.suggested, self.scores.tolist(), strict=True)
        for rank, (row, label, suggested, score) in enumerate(entries):
            names = view.object_name(row), view.classes[label], view.classes[suggested]
            yield *names, score, rank < self.flagged

    def summary(self, view: View) -> SuspectLabels:
        listed = [
            SuspectLabel(
                row=self.rows[at], suggested=view.classes[self.suggested[at]], score=self.scores[at]
            )
            for at in range(min(self.flagged, _LISTED))
        ]
        cut_off = self.scores[self.flagged - 1] if self.flagged else None
        return SuspectLabels(flagged=self.flagged, cut_off=cut_off, most_suspect=listed)


def rank_labels(view: View, seed: int) -> Ranking:
    assert view.labels is not None
    rows = np.flatnonzero(view.labels != UNLABELLED)
    some = np.sort(
        np.random.default_rng(seed).permutation(rows)[: _FITTED_LOGITS // len(view.classes) + 1000]
    )
    noise, temperature = _fit(view.logits_of(some), view.labels[some])
    own, tempered, suggested = (
        np.empty(len(view)),
        np.empty(len(view)),
        np.empty(len(view), np.int64),
    )
    for block in view.blocks():
        logits, labels = view.logits_of(block), view.labels[block]
        own[block], tempered[block] = (_of_label(logits, labels, t) for t in (1, temperature))
        logits[np.arange(len(labels)), labels] = -np.inf
        suggested[block] = logits.argmax(axis=1)
    rows = rows[np.argsort(own[rows], kind="stable")]
    kept, replaced = _chances(tempered[rows], noise, len(view.classes))
    wrong = replaced / (kept + replaced)
    # The cut with the highest expected F1. A label that the model agrees with is never flagged.
    expected_f1 = wrong.cumsum() / (np.arange(1, len(rows) + 1) + wrong.sum())
    best = int(expected_f1.argmax()) + 1 if wrong.max() > 0.5 else 0
    disputed = int(np.cumprod(view.predictions[rows] != view.labels[rows]).sum())
    return Ranking(rows, suggested[rows], -np.expm1(own[rows]), min(best, disputed))


def _of_label(logits: Floats, labels: Indices, temperature: float) -> Floats:
    """The logarithm of each label's probability."""
    return log_softmax(logits.astype(float) / temperature, axis=1)[np.arange(len(labels)), labels]


def _chances(log_own: Floats, noise: float, classes: int) -> tuple[Floats, Floats]:
    return (1 - noise) * np.exp(log_own), -noise * np.expm1(log_own) / (classes - 1)


def _fit(logits: Floats, labels: Indices) -> tuple[float, float]:
    spread = float(logits.std(axis=1).mean()) or 1

    def unpacked(free: Floats) -> tuple[float, float]:
        return float(expit(free[0])), spread * float(np.exp(free[1]))

    def loss(free: Floats) -> float:
        noise, temperature = unpacked(free)
        chances = _chances(_of_label(logits, labels, temperature), noise, logits.shape[1])
        return -float(np.log(np.add(*chances)).mean())

    return unpacked(minimize(loss, [-3, -1], bounds=[(-12, -0.5), (-6, 3)]).x)
