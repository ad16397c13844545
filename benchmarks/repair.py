"""What `repair` gains on planted flaws. It gets the even rows, and is judged on odd ones."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.measure import Table, quick
from benchmarks.planting import Planted, held_out_flaws
from conceptviews import View, repair
from conceptviews.auditing.repair.lessons import plain_lessons
from conceptviews.auditing.repair.refitting import refit
from conceptviews.auditing.slices.outcomes import Outcomes
from tests.support.reference_data import REFERENCE

MARKED = ("logo-0", "ruler-9", "grey-5", "watermark-3")
HEADS = ("before", "scikit-learn", "plain retraining", "repaired")


def heads_of(view: View, **options: Any) -> tuple[str, list]:
    """The verdict, and for each of HEADS a function from activations to classes."""
    seen = view.take(np.arange(0, len(view), 2))
    repaired = repair(seen, **options)
    plain = refit(seen.head, plain_lessons(Outcomes.errors(seen), seed=0))
    peer = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=200))
    old, retrained, new = (
        lambda rows, head=head: (rows @ head.weights.T + head.bias).argmax(axis=1)
        for head in (seen.head, plain, repaired.view.head)
    )
    return repaired.verdict, [old, peer.fit(seen.activations, seen.labels).predict, retrained, new]


def worst_class(predictions: np.ndarray, labels: np.ndarray) -> float:
    return min(np.mean(predictions[labels == each] == each) for each in np.unique(labels))


def on_twins(name: str, seed: int) -> tuple[str, np.ndarray]:
    """For each head: the worst class with or without the mark, and the accuracy overall."""
    view = View.load(REFERENCE / "planted" / f"{name}.npz")
    truth, unseen = np.load(REFERENCE / "planted" / f"{name}.truth.npz"), slice(1, None, 2)
    labels, (verdict, heads) = view.labels[truth["twins"]], heads_of(view, seed=seed)
    worst = [min(worst_class(h(truth[k]), labels) for k in ("marked", "unmarked")) for h in heads]
    overall = [np.mean(head(view.activations[unseen]) == view.labels[unseen]) for head in heads]
    return verdict, np.array([worst, overall])


def on_planted(flaw: Planted, **options: Any) -> tuple[str, np.ndarray]:
    """For each head: the accuracy on the planted group, overall, and on the worst class."""
    verdict, heads = heads_of(flaw.view, **options)
    unseen, group = flaw.view.take(np.arange(1, len(flaw.view), 2)), flaw.truth[1::2]
    figures = []
    for predictions in (head(unseen.activations) for head in heads):
        right = predictions == unseen.labels
        figures.append([right[group].mean(), right.mean(), worst_class(predictions, unseen.labels)])
    return verdict, np.transpose(figures)


def in_words(figures: np.ndarray) -> str:
    return ", ".join(f"{head} {figure:.3f}" for head, figure in zip(HEADS, figures, strict=True))


def main() -> None:
    table, runs = Table("Repair"), []
    for name in MARKED[: 1 if quick() else None]:
        verdicts, figures = zip(
            *(on_twins(name, s) for s in range(1 if quick() else 3)), strict=True
        )
        runs.append(worst_and_overall := np.mean(figures, axis=0))
        worst = worst_and_overall[0]
        table.row(f"{name}, worst group ({', '.join(verdicts)})", in_words(worst), worst[-1], "")
    worst, overall = np.mean(runs, axis=0)
    table.row("Marked views, worst group", in_words(worst), worst[-1], "", at_least=0.68)
    lost = max(100 * (each[1, 0] - each[1, -1]) for each in runs)
    table.row("Marked views, most lost overall", in_words(overall), lost, " points", at_most=1)
    if quick():
        return

    runs = []
    for flaw in held_out_flaws():
        verdict, figures = on_planted(flaw)
        runs.append(figures)
        group = figures[0]
        table.row(f"{flaw.view.name}, planted group ({verdict})", in_words(group), group[-1], "")
    group, overall, worst = np.mean(runs, axis=0)
    table.row("Held-out flaws, planted group", in_words(group), group[-1], "")
    table.row("Held-out flaws, worst class", in_words(worst), worst[-1], "")
    lost = max(100 * (each[1, 0] - each[1, -1]) for each in runs)
    table.row("Held-out flaws, most lost overall", in_words(overall), lost, " points", at_most=1)


if __name__ == "__main__":
    main()
