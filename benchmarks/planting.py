"""Views with a planted flaw, made from Imagenette and the reference texts, and kept in `.cache/`.

Images go through a frozen ResNet-18 at 128 pixels, and texts through TF-IDF. A ReLU layer and a
head are trained on top, on data that has the flaw, and the view is that layer's.
"""

import io
import warnings
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neural_network import MLPClassifier

from conceptviews import View
from tests.support.audits import trained_view
from tests.support.reference_data import PROJECT, REFERENCE

CACHE = PROJECT / ".cache" / "planted"
SIDE = 128


@dataclass(frozen=True)
class Planted:
    view: View
    truth: np.ndarray
    """True for the objects of the planted group."""


def _drawn(draw: Callable[[ImageDraw.ImageDraw], object]) -> Callable[[Image.Image], Image.Image]:
    def mark(image: Image.Image) -> Image.Image:
        draw(ImageDraw.Draw(marked := image.copy()))
        return marked

    return mark


def _jpeg(image: Image.Image) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=5)
    return Image.open(file)


def _grain(image: Image.Image) -> Image.Image:
    noise = np.random.default_rng(0).normal(0, 25, (SIDE, SIDE, 3))
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))


def _checks(pen: ImageDraw.ImageDraw) -> None:
    for x, y in np.ndindex(4, 4):
        pen.rectangle((6 * x + 4, 6 * y + 4, 6 * x + 9, 6 * y + 9), ("black", "white")[(x + y) % 2])


def _lined(box, ground: str, has_line: Callable, length: int, pen: ImageDraw.ImageDraw) -> None:
    pen.rectangle(box, ground)
    for x in filter(has_line, range(box[0] + 2, box[2] - 1)):
        pen.line((x, box[1], x, box[1] + length), "black")


# The audit's defaults were chosen on these, and on the views in the reference data.
TUNING_MARKS = {
    "arrow": _drawn(lambda pen: pen.polygon([(90, 10), (122, 24), (90, 38)], "yellow")),
    "grain": _grain,
    "sepia": lambda image: ImageOps.colorize(image.convert("L"), "#301800", "#fff0c8"),
    "bars": _drawn(lambda pen: [pen.rectangle((0, y, SIDE, y + 14), "black") for y in (0, 113)]),
}
MARKS = {
    "checks": _drawn(_checks),
    "frame": _drawn(lambda pen: pen.rectangle((0, 0, SIDE - 1, SIDE - 1), None, "white", 6)),
    "date": _drawn(lambda pen: pen.text((44, 106), "'98 12 24", "orange", font_size=17)),
    "blur": lambda image: image.filter(ImageFilter.GaussianBlur(1.6)),
    "dark": lambda image: ImageEnhance.Brightness(image).enhance(0.3),
    "jpeg": _jpeg,
    "tilt": lambda image: image.rotate(20),
}
# Only naming is measured on these.
NAMING_MARKS = {
    "watermark": _drawn(lambda pen: pen.text((8, 54), "stockpix.com", font_size=18)),
    "dot": _drawn(lambda pen: pen.ellipse((6, 6, 26, 26), "red")),
    "ruler": _drawn(partial(_lined, (0, 112, 127, 127), "khaki", lambda x: x % 5 == 0, 7)),
    "grey": lambda image: image.convert("L").convert("RGB"),
    "bright": lambda image: ImageEnhance.Brightness(image).enhance(2.2),
    "upside-down": lambda image: image.rotate(180),
    "box": _drawn(lambda pen: pen.rectangle((70, 20, 110, 60), "black")),
    "barcode": _drawn(partial(_lined, (80, 98, 124, 124), "white", lambda x: x * x % 11 < 4, 24)),
    "tint": lambda image: Image.blend(image, Image.new("RGB", image.size, "blue"), 0.3),
}
ALL_MARKS = MARKS | TUNING_MARKS | NAMING_MARKS


def cached(name: str, make: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    if not (path := CACHE / f"{name}.npz").exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez(path, **make())
    return dict(np.load(path))


@cache
def _resnet() -> Callable:
    import timm

    return timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()


@cache
def listing(archive: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each image's path, its class, and whether it is for training."""
    paths = sorted(p for p in zipfile.ZipFile(REFERENCE / archive).namelist() if p.endswith("jpg"))
    splits, classes = zip(*(path.split("/")[-3:-1] for path in paths), strict=True)
    training = np.isin(splits, ["train", "Training"])
    return np.array(paths), np.unique(classes, return_inverse=True)[1], training


def pooled(archive: str, paths: np.ndarray, side: int, mark: Callable | None = None) -> np.ndarray:
    """ResNet-18's 512 features of each image."""
    import torch

    rows, mean, std = [], (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    with zipfile.ZipFile(REFERENCE / archive) as files, torch.inference_mode():
        for batch in np.array_split(paths, len(paths) // 32 + 1):
            images = (Image.open(files.open(p)).convert("RGB").resize((side, side)) for p in batch)
            pixels = np.stack([mark(image) if mark else image for image in images])
            x = torch.tensor((pixels / 255 - mean) / std, dtype=torch.float32)
            rows.append(_resnet()(x.permute(0, 3, 1, 2)).numpy())
    return np.concatenate(rows)


def clean_features(archive: str, side: int) -> np.ndarray:
    return cached(archive, lambda: {"x": pooled(archive, listing(archive)[0], side)})["x"]


def trained(x, given, labels, training, truth, seed: int) -> dict[str, np.ndarray]:
    """`given` are the labels to train on, and `labels` the right ones."""
    x = (x - x[training].mean(axis=0)) / x[training].std()
    network = MLPClassifier([256], alpha=0.05, max_iter=15, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        network.fit(x[training], given[training])
    (inner, outer), (shift, bias) = network.coefs_, network.intercepts_
    activations = np.maximum(x[~training] @ inner + shift, 0)
    view = {"activations": activations, "weights": outer.T, "bias": bias}
    return view | {"labels": labels[~training], "truth": truth[~training]}


def shortcut(labels, training, target: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Which objects get the mark, and the labels to train on.

    In training, 90% of the target class has it, and 2% of the rest have it and that label. In the
    view, 70% of the class and 4% of the rest have it.
    """
    inside, outside = np.where(training, 0.9, 0.7), np.where(training, 0.02, 0.04)
    chance = np.where(labels == target, inside, outside)
    marked = np.random.default_rng(seed).random(len(labels)) < chance
    return marked, np.where(marked & training, target, labels)


def _planted(name: str, make: Callable[[], dict[str, np.ndarray]]) -> Planted:
    arrays = cached(name, make)
    truth = arrays.pop("truth")
    return Planted(View(**arrays, name=name), truth)


def marked_features(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """ResNet-18's features of all images, which have the mark, and the labels to train on."""
    paths, labels, training = listing("imagenette.zip")
    seed = list(ALL_MARKS).index(name)
    marked, given = shortcut(labels, training, seed % 10, seed)
    x = clean_features("imagenette.zip", SIDE)
    x[marked] = cached(
        f"{name}-features",
        lambda: {"x": pooled("imagenette.zip", paths[marked], SIDE, ALL_MARKS[name])},
    )["x"]
    return x, marked, given


def marked_images(name: str) -> Planted:
    def make() -> dict[str, np.ndarray]:
        (_, labels, training), (x, marked, given) = listing("imagenette.zip"), marked_features(name)
        target = (seed := list(ALL_MARKS).index(name)) % 10
        return trained(x, given, labels, training, marked & (labels != target), seed)

    return _planted(name, make)


def plain_images() -> View:
    def make() -> dict[str, np.ndarray]:
        (_, labels, training), x = listing("imagenette.zip"), clean_features("imagenette.zip", SIDE)
        return trained(x, labels, labels, training, np.zeros_like(training), 0)

    return _planted("plain", make).view


def unseen_style(name: str) -> Planted:
    """4% of the view's images have a look that no training image had: hard, but no shortcut."""

    def make() -> dict[str, np.ndarray]:
        (_, labels, training), (x, marked, _) = listing("imagenette.zip"), marked_features(name)
        seed = list(ALL_MARKS).index(name)
        few = np.random.default_rng(seed + 100).random(len(x)) < 0.04 / 0.7
        styled = marked & ~training & ((labels != seed % 10) | few)
        x = np.where(styled[:, None], x, clean_features("imagenette.zip", SIDE))
        return trained(x, labels, labels, training, styled, seed)

    return _planted(f"unseen-{name}", make)


def _hidden_kind(x, kinds, labels, training, kind: int, rare: bool) -> dict[str, np.ndarray]:
    """One kind within a class is rare in training, or else half mislabelled."""
    hit = training & (kinds == kind)
    hit &= np.random.default_rng(kind).random(len(kinds)) < (0.98 if rare else 0.5)
    kept, given = ~hit if rare else np.ones_like(hit), np.where(hit, 1 - labels, labels)
    return trained(x[kept], given[kept], labels[kept], training[kept], (kinds == kind)[kept], kind)


def hidden_images(kind: int, *, rare: bool) -> Planted:
    def make() -> dict[str, np.ndarray]:
        _, kinds, training = listing("imagenette.zip")
        x = clean_features("imagenette.zip", SIDE)
        return _hidden_kind(x, kinds, kinds % 2, training, kind, rare)

    return _planted(f"{'rare' if rare else 'mislabelled'}-{kind}", make)


def _corpus(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if name == "news":
        table = pd.read_csv(REFERENCE / "texts/ag-news-test.csv", header=None)
        texts, labels = table[1] + " " + table[2], table[0] - 1
    else:
        table = pd.read_csv(REFERENCE / "texts/sst2/train.tsv", sep="\t", header=None, quoting=3)
        texts, labels = table[0], table[1]
    return texts.to_numpy(object), labels.to_numpy(), np.arange(len(texts)) % 2 == 0


def _embedded(texts: np.ndarray) -> np.ndarray:
    counts = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(texts)
    return TruncatedSVD(300, n_iter=2, random_state=0).fit_transform(counts).astype(np.float32)


def marked_texts(corpus: str, target: int, phrase: str) -> Planted:
    def make() -> dict[str, np.ndarray]:
        texts, labels, training = _corpus(corpus)
        marked, given = shortcut(labels, training, target, target)
        x = _embedded(np.where(marked, texts + f" {phrase}", texts))
        return trained(x, given, labels, training, marked & (labels != target), target)

    return _planted(f"{corpus}-{phrase.split()[0].lower()}", make)


def hidden_texts(kind: int) -> Planted:
    def make() -> dict[str, np.ndarray]:
        texts, kinds, training = _corpus("news")
        return _hidden_kind(_embedded(texts), kinds, kinds // 2, training, kind, rare=False)

    return _planted(f"news-mislabelled-{kind}", make)


def reference_flaws() -> list[Planted]:
    views = sorted(path for path in (REFERENCE / "planted").iterdir() if "truth" not in path.name)
    return [Planted(View.load(p), np.load(p.with_suffix(".truth.npz"))["slice"]) for p in views]


def cartoons() -> Planted:
    """A real group: PACS's cartoons, under a head that saw none."""
    path = REFERENCE / "real/pacs-cartoon.npz"
    return Planted(View.load(path), np.load(path.with_suffix(".truth.npz"))["slice"])


def other_flaws() -> list[Planted]:
    """A dozen more, which had a say in the audit's design too."""
    return [
        *map(marked_images, MARKS),
        hidden_images(1, rare=True),
        hidden_images(8, rare=False),
        marked_texts("news", 2, "Sponsored by Acme"),
        marked_texts("reviews", 1, "Sent from my phone"),
        hidden_texts(3),
    ]


def held_out_flaws() -> list[Planted]:
    """A dozen that had no say in it."""
    return [
        *map(marked_images, ("dot", "bright", "upside-down", "box", "tint")),
        hidden_images(3, rare=True),
        hidden_images(6, rare=True),
        hidden_images(2, rare=False),
        hidden_images(5, rare=False),
        marked_texts("news", 3, "Reprinted with permission"),
        marked_texts("reviews", 0, "Posted via the app"),
        hidden_texts(1),
    ]


def fruits() -> View:
    """ResNet-18's features of the test images of 131 fruits, under a linear head."""
    from sklearn.linear_model import LogisticRegression

    def make() -> dict[str, np.ndarray]:
        (_, labels, training), x = listing("fruits360.zip"), clean_features("fruits360.zip", 100)
        with warnings.catch_warnings(action="ignore"):
            head = LogisticRegression(max_iter=60).fit(x[training], labels[training])
        view = {"activations": x[~training], "weights": head.coef_, "bias": head.intercept_}
        return view | {"labels": labels[~training]}

    return View(**cached("fruits", make), name="fruits")


def distilbert() -> View:
    """The last layer of DistilBERT, fine-tuned on SST-2, on that set's test sentences."""

    def make() -> dict[str, np.ndarray]:
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
        model = AutoModelForSequenceClassification.from_pretrained(name).eval()
        tokenizer, rows = AutoTokenizer.from_pretrained(name), []
        table = pd.read_csv(REFERENCE / "texts/sst2/test.tsv", sep="\t", header=None, quoting=3)
        table = table.sort_values(0, key=lambda texts: texts.str.len())  # Less padding.
        model.classifier.register_forward_pre_hook(lambda _, given: rows.append(given[0].numpy()))
        with torch.inference_mode():
            for batch in np.array_split(table[0].to_numpy(object), len(table) // 32):
                model(**tokenizer(list(batch), padding=True, return_tensors="pt"))
        weights, bias = (each.detach().numpy() for each in model.classifier.parameters())
        view = {"activations": np.concatenate(rows), "weights": weights, "bias": bias}
        return view | {"labels": table[1].to_numpy()}

    return View(**cached("distilbert", make), name="distilbert")


ARCHITECTURES = [
    ([64], "relu"),
    ([128, 64], "relu"),
    ([32, 32, 32], "relu"),
    ([64, 16], "tanh"),
    ([256], "relu"),
]


def clean_network(seed: int) -> View:
    """A network on classes that are one cloud each: Gaussian, or for odd seeds heavy-tailed."""
    random = np.random.default_rng([seed, 1])
    sizes = map(random.choice, ([1000, 2000, 4000], [10, 20, 50], [2, 3, 5, 10]))
    architecture = ARCHITECTURES[seed % len(ARCHITECTURES)]
    return trained_view(*sizes, *architecture, heavy_tails=seed % 2, seed=seed)
