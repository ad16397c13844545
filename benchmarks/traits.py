"""Slices on texts and images: whether they match known groups, and how often they are false."""

import io
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageFilter

from benchmarks.measure import Table, quick
from benchmarks.slices import REAL, f1
from conceptviews import View, audit
from conceptviews.client.running import run_into
from conceptviews.extraction.appearance import appearance_of
from conceptviews.registry import parse_job
from tests.support.reference_data import REFERENCE

RUNS = 3 if quick() else 100
CHANGES = {
    "dark": lambda image: image.point(lambda value: 0.35 * value),
    "blurry": lambda image: image.filter(ImageFilter.GaussianBlur(max(image.size) / 100)),
    "greyish": lambda image: image.convert("L").convert("RGB"),
}


def embedded(view: View) -> View:
    with tempfile.TemporaryDirectory() as folder:
        view.replace(name="m").save(file := Path(folder, "m.npz"))
        job = parse_job({"kind": "audit", "views": [file], "embed": True})
        run_into(Path(folder, "out"), job)
        return View.load(Path(folder, "out/m/view.npz"))


def with_errors(view: View, rates: np.ndarray | float, seed: int) -> View:
    """Random labels of two classes, and errors at these rates."""
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=len(view))
    predicted = labels ^ (random.random(len(view)) < rates)
    return view.replace(labels=labels, stored_predictions=predicted, classes=("a", "b"))


def false_slices(table: Table, name: str, view: View) -> None:
    false = sum(bool(audit(with_errors(view, 0.15, seed)).slices) for seed in range(RUNS))
    # Readable conditions and learned features each have their own 5%.
    share = 100 * false / RUNS
    table.row(f"False slices: {name}", f"{false} of {RUNS}", share, "%")


def hatecheck(table: Table) -> None:
    """The audit gets only texts and answers. A group is a functionality or a target."""
    rows = pd.read_csv(REAL / "hatecheck.csv")[:: 12 if quick() else 1]
    groups = pd.get_dummies(rows[["functionality", "target"]], dtype=float)
    plain = View(predictions=rows.label, labels=rows.label, texts=rows.text)
    for name, texts in {"plain": plain, "with --embed": embedded(plain)}.items():
        by_excess, by_rate = [], []
        for model in ("pred_perspective", "pred_bert_davidson"):
            answers = View(predictions=rows[model], labels=rows.label).predictions
            slices = audit(texts.replace(stored_predictions=answers)).slices[:10]
            wrong = (rows[model] != rows.label).astype(float)
            excess = wrong - wrong.groupby(rows.label).transform("mean")
            for scores, harm in (
                (by_excess, excess @ groups),
                (by_rate, wrong @ (groups / groups.sum())),
            ):
                for group in harm.nlargest(3).index:
                    truth = groups[group].to_numpy(bool)
                    scores.append(max((f1(each.members, truth) for each in slices), default=0))
        about = f"HateCheck, {name}: F1 on the groups with the"
        each = ", ".join(f"{score:.2f}" for score in by_excess)
        table.row(f"{about} most excess errors", each, np.mean(by_excess), "")
        each = ", ".join(f"{score:.2f}" for score in by_rate)
        table.row(f"{about} highest error rates", each, np.mean(by_rate), "")
        false_slices(table, f"HateCheck, {name}", texts)


def comments(table: Table) -> None:
    texts = pd.read_csv(REAL / "goemotions.csv", nrows=2000).text
    false_slices(table, "GoEmotions", View(predictions=np.arange(len(texts)) % 2, texts=texts))


def images(table: Table) -> None:
    """A tenth of the photos is changed, and has 50% errors against 10%."""
    with zipfile.ZipFile(REFERENCE / "imagenet-1000.zip") as archive:
        names = [name for name in archive.namelist() if name.lower().endswith(("jpg", "jpeg"))]
        files = [archive.read(name) for name in names[: 200 if quick() else 1000]]
    started = time.process_time()
    photos = [Image.open(io.BytesIO(file)).convert("RGB") for file in files]
    decoded = time.process_time()
    looks = appearance_of(enumerate(photos), len(photos))
    measuring, decoding = time.process_time() - decoded, decoded - started
    table.row(
        "Measuring an image, over decoding it",
        f"{1000 * measuring / len(photos):.1f} ms",
        measuring / decoding,
    )
    view, group = View(predictions=np.arange(len(photos)) % 2), np.arange(len(photos)) % 10 == 0
    false_slices(table, "photos", view.replace(appearance=looks))
    for word, change in CHANGES.items():
        changed = looks.copy()
        changed[group] = appearance_of(enumerate(map(change, photos[::10])), group.sum())
        failing = with_errors(view.replace(appearance=changed), np.where(group, 0.5, 0.1), 0)
        first = audit(failing).slices[:1]
        score = sum(f1(each.members, group) for each in first)
        table.row(
            f"F1 on {word} photos", " and ".join(first[0].conditions if first else []), score, ""
        )


def main() -> None:
    table = Table("Traits of texts and images")
    for part in (images, comments, hatecheck):
        part(table)


if __name__ == "__main__":
    main()
