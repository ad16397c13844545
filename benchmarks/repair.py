"""What `repair` gains on rows that it never saw, and how long it takes.

Name parts to run only those, as in `python -m benchmarks.repair marked new_patients`.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.measure import Table, quick, run_measured
from benchmarks.planting import Planted, other_flaws
from conceptviews import View, repair
from conceptviews.auditing.repair.fitting import fit_head
from conceptviews.auditing.repair.training_sets import plain_training_set
from tests.support.reference_data import REFERENCE
from tests.support.shortcuts import patients, shortcut

MARKED = ("logo-0", "ruler-9", "grey-5", "watermark-3")
HEADS = ("before", "scikit-learn", "plain retraining", "repaired")


def heads_of(view: View, **options: Any) -> tuple[str, list]:
    """The verdict, and for each of HEADS a function from activations to classes."""
    seen = view.take(np.arange(0, len(view), 2))
    repaired = repair(seen, **options)
    plain = fit_head(seen, plain_training_set(seen, np.arange(len(seen))))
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


def marked(table: Table) -> None:
    runs = []
    for name in MARKED[: 1 if quick() else None]:
        verdicts, figures = zip(
            *(on_twins(name, s) for s in range(1 if quick() else 3)), strict=True
        )
        runs.append(worst_and_overall := np.mean(figures, axis=0))
        worst = worst_and_overall[0]
        table.row(f"{name}, worst group ({', '.join(verdicts)})", in_words(worst), worst[-1], "")
    worst, overall = np.mean(runs, axis=0)
    table.row("Marked views, worst group", in_words(worst), worst[-1], "")
    lost = max(100 * (each[1, 0] - each[1, -1]) for each in runs)
    table.row("Marked views, most lost overall", in_words(overall), lost, " points")


def flaws(table: Table) -> None:
    if quick():
        return
    runs = []
    for flaw in other_flaws():
        verdict, figures = on_planted(flaw)
        runs.append(figures)
        group = figures[0]
        table.row(f"{flaw.view.name}, planted group ({verdict})", in_words(group), group[-1], "")
    group, overall, worst = np.mean(runs, axis=0)
    table.row("Held-out flaws, planted group", in_words(group), group[-1], "")
    table.row("Held-out flaws, worst class", in_words(worst), worst[-1], "")
    lost = max(100 * (each[1, 0] - each[1, -1]) for each in runs)
    table.row("Held-out flaws, most lost overall", in_words(overall), lost, " points")


def new_patients(table: Table) -> None:
    """The gain that a repair claims for the head that it gives, against that on 1,000 others."""
    for noise, head in ((0, "the best head"), (1.5, "a poor head")):
        others = patients(0, 1000, noise=noise)
        for named, given in ((True, "named"), (False, "as a column")):
            gains = []
            for seed in range(100, 101 if quick() else 140):
                result = repair(patients(seed, named=named, noise=noise))
                claimed = getattr(result.overall, result.verdict, result.overall.before)
                real = others.replace(**result.view.head._asdict()).accuracy
                gains.append([claimed - result.overall.before, real - others.accuracy])
            claimed, real = 100 * np.mean(gains, axis=0)
            replaced = f"{np.count_nonzero(np.array(gains)[:, 0])} of {len(gains)} replaced"
            measured = f"{replaced}; {claimed:+.1f} points claimed, {real:+.1f} on new patients"
            table.row(f"Patients {given}, {head}", measured, claimed - real, " points")


def mammography(table: Table) -> None:
    """Models that favour the 2.3% of calcifications, trained on the even rows."""
    rows = pd.read_csv(REFERENCE / "real/mammography.csv")
    x, y = rows.drop(columns="label").to_numpy(), (rows.label != "benign").to_numpy().astype(int)
    models = {"class weights": ("balanced", None), "a threshold of 0.03": (None, 0.03)}
    for name, (class_weight, threshold) in models.items():
        model = LogisticRegression(class_weight=class_weight).fit(x[::2], y[::2])
        view = View(x[1::2], model.coef_, model.intercept_, labels=y[1::2], threshold=threshold)
        result = repair(view)
        before, after = (each.predictions[view.labels == 1].sum() for each in (view, result.view))
        measured = f"{before}, then {after} of {view.labels.sum()} found ({result.verdict})"
        table.row(f"Mammography with {name}", measured, after / before)


def speed(table: Table) -> None:
    """The whole command, from an empty store."""
    view = shortcut(2000 if quick() else 20_000, classes=10)[0]
    with TemporaryDirectory() as folder:
        view.save(file := Path(folder, "view.npz"))
        arguments = "repair", "--view", file, "--out", f"{folder}/new.npz"
        command = sys.executable, "-m", "conceptviews", *arguments
        used = run_measured(command, {"CONCEPTVIEWS_HOME": f"{folder}/home"})
    measured = f"{used.cpu_seconds:.1f} s of processor"
    table.row(f"A view of {len(view):,} × {view.neurons}", measured, used.seconds, " s")


if __name__ == "__main__":
    results = Table("Repair")
    parts = marked, flaws, new_patients, mammography, speed
    for part in [each for each in parts if each.__name__ in sys.argv] or parts:
        part(results)
