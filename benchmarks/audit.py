"""The audit against flaws that were planted, against data with none, and against cleanlab."""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.metrics import average_precision_score, f1_score

from benchmarks import planting
from benchmarks.measure import Table, paired, quick, run_measured
from conceptviews import View, audit, learn_features
from tests.support.audits import (
    gaussian_twin,
    gaussian_view,
    patients_view,
    random_metadata,
    subclasses_view,
)
from tests.support.reference_data import REFERENCE

RUNS = 3 if quick() else 100
FIRST = 5
SEEDS = range(1 if quick() else 5)


def mixture_slices(view: View, components: int = 25, weight: float = 10) -> list[np.ndarray]:
    """After Domino (Eyuboglu and others, 2022): components, by their excess of errors."""
    random, eye = np.random.default_rng(0), np.eye(len(view.classes))
    points = PCA(128, random_state=0).fit_transform(view.activations.astype(float))
    labels, chances = eye[view.labels], softmax(view.logits, axis=1)
    cells = view.labels * len(eye) + view.predictions
    started = random.permutation(len(eye) ** 2)[cells] % components
    shares = np.eye(components)[started] + 1e-3 * random.random((len(view), components))
    for _ in range(50):
        sizes = shares.sum(axis=0)[:, None] + 1e-9
        means = shares.T @ points / sizes
        variances = (shares.T @ points**2 / sizes - means**2).clip(0) + 1e-3 * points.var(axis=0)
        fit = points @ (means / variances).T - points**2 @ (0.5 / variances).T
        fit += np.log(sizes[:, 0]) - (means**2 / variances + np.log(variances)).sum(axis=1) / 2
        for seen in (labels, chances):
            fit += weight * np.log(seen @ (shares.T @ seen / sizes).T + 1e-12)
        shares = softmax(fit, axis=1)
    wrong = view.predictions != view.labels
    excess = shares.T @ (wrong - wrong.mean())
    return [np.flatnonzero(shares.argmax(axis=1) == each) for each in np.argsort(-excess)]


def best_f1(groups: list, truth: np.ndarray) -> float:
    return max((2 * truth[g].sum() / (len(g) + truth.sum()) for g in groups[:FIRST]), default=0)


def one_flaw(table: Table, flaw: planting.Planted) -> list[float]:
    view, truth = flaw.view, flaw.truth
    by_seed = [best_f1([s.members for s in audit(view, seed=at).slices], truth) for at in SEEDS]
    ours = float(np.mean(by_seed))
    theirs = best_f1(mixture_slices(view), truth)
    wrong = np.mean((view.predictions != view.labels)[truth])
    about = f"{truth.sum()} rows, {wrong:.0%} wrong; seed 0 {by_seed[0]:.2f}; mixture {theirs:.2f}"
    table.row(f"F1 on {view.name}", about, ours, "")
    return [ours, theirs]


def finding(table: Table, name: str, flaws: list[planting.Planted]) -> None:
    ours, theirs = np.mean([one_flaw(table, flaw) for flaw in flaws], axis=0)
    table.row(f"Mean F1 on {name}", f"the mixture {theirs:.3f}", ours, "")
    table.row("The same, over the mixture's", "", ours / theirs)


def false_alarms(table: Table, views: list[View]) -> None:
    """Real errors form real groups, so under random metadata only its own slices are false."""
    twins = columns = 0
    for seed in range(RUNS):
        view = views[seed % len(views)]
        twin, metadata = gaussian_twin(view, seed), random_metadata(len(view), seed)
        twins += bool(audit(twin).slices)
        found = audit(view.replace(columns=metadata)).slices
        columns += any(c.split()[0] in metadata for each in found for c in each.conditions)
    for measure, count in (
        ("Gaussian twins with a slice", twins),
        ("Real views with a slice on random metadata", columns),
    ):
        table.row(measure, f"{count} of {RUNS}", 100 * count / RUNS, "%")


def learned_alarms(table: Table, name: str, audits: Iterable) -> None:
    """None of these views has a group, so every slice on a learned feature is false."""
    found = [[each for each in one.slices if each.feature] for one in audits]
    avoidable = sum(any(each.avoidable for each in slices) for slices in found)
    for kind, count in (("an avoidable", avoidable), ("any", sum(map(bool, found)))):
        measure, measured = f"{name} with {kind} learned slice", f"{count} of {len(found)}"
        table.row(measure, measured, 100 * count / len(found), "%")


def clean_models(table: Table) -> None:
    seeds, copies = range(RUNS), np.repeat(np.arange(500), 4)
    learned_alarms(table, "Clean networks", (audit(planting.clean_network(s)) for s in seeds))
    learned_alarms(table, "Patients", (audit(patients_view(seed=s)) for s in seeds))
    views = (gaussian_view(500, (8, 32)[s % 2], seed=s).take(copies) for s in seeds)
    learned_alarms(table, "Duplicates", map(audit, views))
    whole = 0
    for view, kinds in (subclasses_view(0, seed) for seed in seeds):
        found = [each.members for each in audit(view).slices]
        whole += any(best_f1(found, kinds == kind) > 0.8 for kind in range(10))
    table.row("Equally hard subclasses, of which one is found", f"{whole} of {RUNS}", whole, "")
    if not quick():
        view = planting.distilbert()
        learned_alarms(table, "DistilBERT's seeds", (audit(view, seed=s) for s in range(20, 60)))


def real_labels(table: Table) -> None:
    """COMPAS's and HateCheck's labels are right, and crowd workers checked some of the news'."""
    compas = {"label": "two_year_recid", "score": "decile_score", "threshold": 5}
    hate = {"prediction": "pred_perspective", "ignore": ["pred_bert_davidson"]}
    for name, options in ("compas", compas), ("hatecheck", hate):
        view = View.from_table(pd.read_csv(REFERENCE / f"real/{name}.csv"), **options)
        flagged = audit(view).suspect_labels.flagged
        table.row(f"Labels of {name} flagged", f"{flagged.sum()}", 100 * flagged.mean(), "%")
    news = np.load(REFERENCE / "real/20news-labels.npz")
    view = View(probabilities=news["probabilities"], labels=news["labels"])
    flagged = audit(view).suspect_labels.flagged.sort_index()
    measured, known = f"of 82, among {flagged.sum()} flags", np.sum(flagged & news["wrong"])
    table.row("Known wrong labels of 20 Newsgroups flagged", measured, known, "")


def wrong_labels(table: Table, name: str, views: list[View]) -> None:
    scores = []
    for seed, view in enumerate(views):
        random, classes = np.random.default_rng(seed), len(view.classes)
        flipped = random.random(len(view)) < 0.05
        labels = (view.labels + flipped * random.integers(1, classes, len(view))) % classes
        ours = audit(view.replace(labels=labels)).suspect_labels.sort_index()
        chances = softmax(view.logits.astype(float), axis=1)
        rankings = ours.score, -get_label_quality_scores(labels, chances)
        flagged = ours.flagged, find_label_issues(labels, chances, n_jobs=1)
        scores.append(
            [average_precision_score(flipped, each) for each in rankings]
            + [f1_score(flipped, each) for each in flagged]
        )
    means = np.mean(scores, axis=0).reshape(2, 2)
    for measure, (ours, theirs) in zip(("average precision", "F1"), means, strict=True):
        measured = f"{ours:.4f}, and cleanlab {theirs:.4f}"
        table.row(f"Suspects' {measure} on {name}", measured, round(ours / theirs, 4))


def features(table: Table) -> None:
    found = learn_features(planting.fruits())
    most = f"at most {np.count_nonzero(found.activations, axis=1).max()} of {found.neurons} active"
    table.row("Fruits' fidelity, one bit", most, found.figures.one_bit_fidelity, "")
    table.row("Two seeds' matched cosine", "", found.figures.stability, "")


def whole_audit(view: View) -> None:
    audit(view)
    learn_features(view)


def costs(table: Table) -> None:
    small, large = (gaussian_view(count, 512) for count in (4000, 8000 if quick() else 40_000))
    once, tenfold = paired(lambda: whole_audit(small), lambda: whole_audit(large))
    table.row("Audit and features of 4,000 × 512", "", once, " s")
    table.row(f"The same of {len(large):,}", f"{tenfold:.1f} s", tenfold / once)
    with tempfile.TemporaryDirectory() as folder:
        gaussian_view(2000 if quick() else 100_000, 2048).save(path := Path(folder, "view.npz"))
        program = f"import conceptviews as c; v = c.View.load({str(path)!r}); c.audit(v)"
        used = run_measured([sys.executable, "-c", f"{program}; c.learn_features(v)"])
    measured = f"{used.seconds:.0f} s"
    table.row("Memory at 100,000 × 2,048", measured, used.peak_bytes / 1e9, " GB")


def main() -> None:
    table, reference = Table("The audit"), planting.reference_flaws()
    views = [flaw.view for flaw in reference]
    finding(table, "the reference flaws", reference)
    one_flaw(table, planting.cartoons())
    real_labels(table)
    wrong_labels(table, "the reference views", views)
    if not quick():
        finding(table, "the other flaws", others := planting.other_flaws())
        finding(table, "the held-out flaws", held_out := planting.held_out_flaws())
        for style in ("blur", "jpeg", "tilt"):
            one_flaw(table, planting.unseen_style(style))
        wrong_labels(table, "the other views", [flaw.view for flaw in others])
        wrong_labels(table, "the held-out views", [flaw.view for flaw in held_out])
        wrong_labels(table, "the fruits", [planting.fruits()])
        features(table)
        views += [flaw.view for flaw in others]
    false_alarms(table, views)
    clean_models(table)
    costs(table)


if __name__ == "__main__":
    main()
