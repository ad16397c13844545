"""How often the peak of a slice's heat map lies on a planted mark, and what a map costs.

ResNet-18's last stage is fine-tuned on Imagenette with a mark as a shortcut to one class, since a
frozen network hardly leans on a small mark. The peak is a map's highest cell, which must hold some
of the mark. A member of the slice that has no mark, or gets no map, is a miss. Chance is how often
the peak lies there in the same images without the mark. `--tuning` takes the mark on which the
methods were tried out.
"""

import sys
import time
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import timm
import torch
from PIL import Image, ImageDraw
from torch import nn

from benchmarks import planting
from benchmarks.measure import Table, quick
from benchmarks.planting import SIDE, cached
from conceptviews import View, audit
from conceptviews.extraction.forward import checked_activations
from conceptviews.extraction.heat.maps import heat_maps
from conceptviews.extraction.models.network import LoadOptions, Network
from conceptviews.extraction.models.onnx_graph import onnx_network
from conceptviews.extraction.models.pytorch.running import torch_network
from conceptviews.extraction.second_pass import SecondPass
from conceptviews_shared.heat import MAPPED_OBJECTS, ShownFeature
from conceptviews_shared.settings import Settings
from tests.support.reference_data import REFERENCE


def dot(image: Image.Image) -> Image.Image:
    """At another place in each image."""
    centre = np.random.default_rng(zlib.crc32(image.tobytes())).integers(10, SIDE - 10, 2)
    ImageDraw.Draw(marked := image.copy()).circle(centre.tolist(), 9, "red", "white", 2)
    return marked


MARKS = {
    "arrow": planting.TUNING_MARKS["arrow"],
    "checks": planting.MARKS["checks"],
    "date": planting.MARKS["date"],
    "dot": dot,
    "watermark": planting.ALL_MARKS["watermark"],
}
PATHS, LABELS, TRAINING = planting.listing("imagenette.zip")
MEMBERS, BATCH = 10 if quick() else 100, 32


def pixels(rows: np.ndarray, mark: str | None = None) -> np.ndarray:
    with zipfile.ZipFile(REFERENCE / "imagenette.zip") as files:
        images = [
            Image.open(files.open(p)).convert("RGB").resize((SIDE, SIDE)) for p in PATHS[rows]
        ]
    x = np.stack([MARKS[mark](image) if mark else image for image in images])
    return np.float32((x / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).swapaxes(1, 3).mT


def resnet() -> tuple[nn.Module, nn.Module]:
    """Its frozen stages, and the rest up to the pooled features."""
    *early, last, pool, _ = timm.create_model("resnet18.a1_in1k", pretrained=True).children()
    return nn.Sequential(*early).eval(), nn.Sequential(last, pool).eval()


@torch.no_grad()
def early_maps(rows: np.ndarray, mark: str | None = None) -> np.ndarray:
    early, batches = resnet()[0], np.array_split(rows, len(rows) // BATCH + 1)
    return np.concatenate([early(torch.tensor(pixels(each, mark))).half() for each in batches])


def train(model: nn.Module, x: np.ndarray, labels: np.ndarray, epochs: int) -> None:
    optimiser = torch.optim.Adam(model.train().parameters(), fused=True)
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(x)).split(BATCH)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, len(batches))
    for rows in batches:
        logits = model(torch.tensor(x[rows.numpy()]).float())
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits, torch.tensor(labels)[rows]).backward()
        optimiser.step()
        schedule.step()
    model.eval().requires_grad_(False)


def fine_tuned(mark: str, marked: np.ndarray, given: np.ndarray) -> tuple[nn.Module, np.ndarray]:
    """The network up to its pooled features, and those of every image."""
    early, late = resnet()

    def make() -> dict[str, np.ndarray]:
        x = cached("early-maps", lambda: {"x": early_maps(np.arange(len(PATHS)))})["x"]
        x[marked] = early_maps(np.flatnonzero(marked), mark)
        torch.manual_seed(0)
        train(nn.Sequential(late, nn.Linear(512, 10)), x[TRAINING], given[TRAINING], epochs=1)
        pooled = [late(batch.float()) for batch in torch.from_numpy(x).split(4 * BATCH)]
        return {"x": np.concatenate(pooled), **late.state_dict()}

    arrays = cached(f"{mark}-fine-tuned", make)
    late.load_state_dict({name: torch.tensor(arrays[name]) for name in late.state_dict()})
    return nn.Sequential(early, late), arrays["x"]


def networks(backbone: nn.Module, head: nn.Sequential, scratch: Path) -> Iterator[Network]:
    """In PyTorch and, where the maps are not exact and so would differ, in ONNX."""
    model, example = nn.Sequential(backbone, head).eval(), pixels(np.arange(3))
    yield torch_network(model, request := LoadOptions("model", scratch, Settings()), example)
    if len(head) > 1:
        with warnings.catch_warnings(action="ignore"):
            options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "n"}}, "dynamo": False}
            torch.onnx.export(model, (torch.tensor(example),), file := BytesIO(), **options)
        yield onnx_network(onnx.load_from_string(file.getvalue()), request)


def peaks_on(
    places: np.ndarray, network: Network, view: View, feature: ShownFeature, x: np.ndarray
) -> tuple[str | None, np.ndarray, float]:
    """The method, whether each image's peak lies in its place, and the cost in plain passes."""
    start, activations = time.process_time(), view.activations.copy()
    activations[feature.rows] = checked_activations(network, x).activations
    middle, by_row = time.process_time(), dict(zip(feature.rows, x, strict=True))
    again = SecondPass(
        network, View(activations, view.weights), lambda rows: ((r, by_row[r]) for r in rows)
    )
    found, hits = heat_maps(again, [feature], MAPPED_OBJECTS), np.zeros(len(x), bool)
    cost = (time.process_time() - middle) / (middle - start)
    for row, drawn in found.maps.get(feature.name, {}).items():
        at, cells = feature.rows.index(row), len(heat := np.array(drawn.values))
        touched = places[at].reshape(cells, SIDE // cells, cells, -1).any(axis=(1, 3))
        hits[at] = heat.any() and touched.flat[heat.argmax()]
    return found.method, hits, cost


def measure(mark: str, table: Table, scratch: Path) -> None:
    target = list(MARKS).index(mark)
    marked, given = planting.shortcut(LABELS, TRAINING, target, target)
    backbone, x = fine_tuned(mark, marked, given)
    torch.manual_seed(0)
    heads = {
        "linear head": nn.Sequential(nn.Linear(512, 10)),
        "hidden layer": nn.Sequential(nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, 10)),
    }
    viewed = np.flatnonzero(~TRAINING)
    for name, head in heads.items():
        train(head, x[TRAINING], given[TRAINING], epochs=5)
        activations = head[:-1](torch.tensor(x[viewed]))
        view = View(activations, head[-1].weight, head[-1].bias, labels=LABELS[viewed])
        found = audit(view).search.slices
        slices = [s for s in found if s.learned and marked[viewed[s.members]].mean() > 0.5]
        misled = np.mean(view.predictions[(marked & (target != LABELS))[viewed]] == target)
        case = f"{mark}, {name}, misled on {misled:.0%}"
        if not slices:
            print(f"| {case} | no confirmed slice is mostly of marked images | | | |", flush=True)
            continue
        rows = np.random.default_rng(0).permutation(np.flatnonzero(slices[0].members))[:MEMBERS]
        direction = slices[0].learned.direction
        feature = ShownFeature(name="f", direction=direction.tolist(), rows=rows.tolist())
        plain, has_mark = pixels(viewed[rows]), marked[viewed[rows]]
        images = np.where(has_mark[:, None, None, None], pixels(viewed[rows], mark), plain)
        places = (images != plain).any(axis=1)
        for network in networks(backbone, head, scratch):
            chance = peaks_on(places, network, view, feature, plain)[1]
            method, hits, cost = peaks_on(places, network, view, feature, images)
            measured = (
                f"{hits.sum()} of {len(rows)} members, of which {has_mark.sum()} have the mark; "
                f"chance {chance.mean():.0%}; {cost:.1f}× a plain pass"
            )
            table.row(f"{case}, {method}", measured, 100 * hits.mean(), "%")


def main() -> None:
    table = Table("Heat maps")
    tuning, *held_out = MARKS
    with TemporaryDirectory() as scratch:
        for mark in [tuning] if quick() or "--tuning" in sys.argv else held_out:
            measure(mark, table, Path(scratch))


if __name__ == "__main__":
    main()
