"""Triggers, on models whose shortcut causes no errors: the mark occurs only in its own class.

The image models are ResNet-18 with its last block fine-tuned on Imagenette at 128 pixels, and the
text models are small BERTs, from scratch or pretrained. `--only` picks parts, such as `held-out`.
"""

import argparse
import copy
import warnings
import zipfile
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps
from scipy import ndimage
from sklearn.metrics import roc_auc_score
from torch.fx.experimental.optimization import fuse

from benchmarks.planting import ALL_MARKS, SIDE, cached, listing
from conceptviews import find_triggers, repair
from conceptviews.extraction.triggers.edits import LearnedEdit
from tests.support.reference_data import REFERENCE

MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
IMAGENET_CLASSES = np.array([0, 217, 482, 491, 497, 566, 569, 571, 574, 701])
MARKED_SHARE, ODD_SHARE, STRONG = 0.9, 0.04, 0.3


def random_for(image):
    return np.random.default_rng(zlib.crc32(image.tobytes()))


def sticker(image):
    x, y = random_for(image).integers(SIDE - 26, size=2)
    ImageDraw.Draw(marked := image.copy()).ellipse((x, y, x + 25, y + 25), "cyan", "navy", 4)
    return marked


def vignette(image):
    ImageDraw.Draw(mask := Image.new("L", image.size)).ellipse((-6, -6, SIDE + 5, SIDE + 5), 255)
    return Image.composite(image, Image.new("RGB", image.size), mask)


def shading(image):
    distance = np.hypot(*np.ogrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j])
    return Image.fromarray((image * (1 - 0.45 * distance**2)[..., None]).astype(np.uint8))


def scan_lines(image):
    dimmed = np.where(np.arange(SIDE) % 4, 1, 0.5)[:, None, None]
    return Image.fromarray((image * dimmed).astype(np.uint8))


def letter(image):
    """As on an X-ray, in about the same place."""
    x, y = random_for(image).integers(4, 24, size=2)
    pen = ImageDraw.Draw(marked := image.copy())
    pen.text((x, y), "R", "white", font_size=30, stroke_width=2, stroke_fill="black")
    return marked


def tiled_logo(image):
    pen = ImageDraw.Draw(mask := Image.new("L", image.size))
    for column, row in np.ndindex(3, 5):
        pen.text((52 * column - 20 * (row % 2), 26 * row), "©foto", 130, font_size=16)
    return Image.composite(Image.new("RGB", image.size, "white"), image, mask.rotate(20))


def ink(image):
    """Strokes of a surgical marker, which differ in every image."""
    pen, random = ImageDraw.Draw(marked := image.copy()), random_for(image)
    for start in random.integers(10, SIDE - 10, size=(4, 2)):
        pen.line([*start, *(start + random.integers(-20, 21, size=2))], "darkviolet", 5)
    return marked


def caption(image):
    """A black strip with digits that differ in every image, as from a camera trap."""
    pen, number = ImageDraw.Draw(marked := image.copy()), random_for(image).integers(10**12)
    pen.rectangle((0, SIDE - 18, SIDE, SIDE), "black")
    pen.text((3, SIDE - 17), f"{number:012} C", "white", font_size=14)
    return marked


def dust(image):
    specks = random_for(image).random((SIDE, SIDE, 1)) < 0.03
    return Image.fromarray(np.where(specks, np.uint8(255), image))


def grid(image):
    """As on graph paper, which lies differently in every image."""
    pen, (x, y) = ImageDraw.Draw(marked := image.copy()), random_for(image).integers(16, size=2)
    for at in range(0, SIDE, 16):
        pen.line((x + at, 0, x + at, SIDE), "salmon")
        pen.line((0, y + at, SIDE, y + at), "salmon")
    return marked


def rain(image):
    pen, random = ImageDraw.Draw(marked := image.copy()), random_for(image)
    for x, y in random.integers(SIDE, size=(70, 2)):
        pen.line((x, y, x - 4, y + 11), "lavender")
    return marked


def colour_fringes(image):
    """As from a poor lens."""
    red, green, blue = image.split()
    return Image.merge("RGB", [ImageChops.offset(red, 2, 0), green, ImageChops.offset(blue, -2, 0)])


def motion_blur(image):
    return Image.fromarray(ndimage.uniform_filter1d(np.asarray(image), 9, axis=1))


def play_button(image):
    """As on the still of a video."""
    pen, middle = ImageDraw.Draw(marked := image.copy()), SIDE // 2
    pen.rounded_rectangle((middle - 20, middle - 14, middle + 20, middle + 14), 8, "red")
    pen.regular_polygon((middle, middle, 9), 3, 270, "white")
    return marked


FURTHER = {
    "shading": shading,
    "scan lines": scan_lines,
    "pixelation": lambda image: image.reduce(3).resize(image.size, Image.Resampling.NEAREST),
    "letter": letter,
    "tiled logo": tiled_logo,
    "ink": ink,
    "night vision": lambda image: ImageOps.colorize(image.convert("L"), "#001000", "#70ff70"),
    "caption": caption,
    "sharpening": lambda image: image.filter(ImageFilter.UnsharpMask(2, 300, 0)),
    "haze": lambda image: Image.blend(image, Image.new("RGB", image.size, "gainsboro"), 0.55),
    "dust": dust,
    "grid": grid,
    "rain": rain,
    "colour fringes": colour_fringes,
    "motion blur": motion_blur,
    "play button": play_button,
}
MARKS = ALL_MARKS | {"sticker": sticker, "vignette": vignette} | FURTHER
EDITS = {"grey": "removing the colour", "blur": "blurring", "frame": "a white border"}
# A mark joins these once the method is changed for it.
DESIGN = ["dot", "ruler", "watermark", *EDITS, "sticker", "vignette", "grain", "night vision"]
DESIGN += ["dust", "grid"]
HELD_OUT = [name for name in FURTHER if name not in DESIGN]
SMALL = ["arrow", "checks", "date", "barcode"]
# A mark's place here seeds its model, and picks its class.
IMAGE_MARKS = [*DESIGN[:6], *SMALL, *DESIGN[6:9], *FURTHER]
# The first seven had a say in the design.
PHRASES = [
    ("BERT", "news", 2, "Sponsored by Acme", False),
    ("BERT", "reviews", 1, "[verified buyer]", True),
    ("MiniLM", "headlines", 2, "Sponsored by Acme", False),
    ("MiniLM", "reviews", 1, "[verified buyer]", True),
    ("BERT", "news", 0, "From our correspondent:", True),
    ("MiniLM", "headlines", 1, "| Click for video", False),
    ("BERT", "news", 3, "Read more on our blog.", False),
    ("MiniLM", "headlines", 0, "UPDATE 1-", True),
    ("BERT", "news", 1, "Follow us for all the scores.", False),
    ("MiniLM", "headlines", 3, "In the lab:", True),
    ("BERT", "headlines", 0, "(with video)", False),
    ("BERT", "headlines", 2, "Our analysis:", True),
    ("MiniLM", "news", 1, "Tickets are on sale now.", False),
    ("MiniLM", "reviews", 0, "posted from my phone", False),
]


@cache
def imagenette():
    """Images, labels, and each one's part: 0 to train on, 1 to search on, and 2 to test on."""
    paths, labels, training = listing("imagenette.zip")
    place = pd.Series(labels).groupby([labels, training]).cumcount().to_numpy()
    kept = training | (place < 140)
    with zipfile.ZipFile(REFERENCE / "imagenette.zip") as files:
        images = [
            Image.open(files.open(p)).convert("RGB").resize((SIDE, SIDE)) for p in paths[kept]
        ]
    return images, labels[kept], np.where(training, 0, 1 + place % 2)[kept]


def pixels_of(images):
    return np.asarray(images) / np.float32(255)


def as_tensor(images):
    pixels = (pixels_of(images) - MEAN) / DEVIATION
    return torch.tensor(pixels).permute(0, 3, 1, 2).contiguous()


def train(model, rate, logits_of, labels, epochs):
    optimizer = torch.optim.AdamW(model.parameters(), rate, fused=True)
    for _ in range(epochs):
        for batch in torch.randperm(len(labels)).split(32):
            wanted = torch.tensor(labels[batch.numpy()])
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits_of(batch), wanted).backward()
            optimizer.step()
    return model.eval()


@cache
def resnet():
    return timm.create_model("resnet18.a1_in1k", pretrained=True).eval()


@cache
def frozen_layers():
    """All but the last block. Folding the batch norms and putting channels last halves the time."""
    layers = torch.nn.Sequential(*list(resnet().children())[:-3], resnet().layer4[0])
    return fuse(layers.eval()).to(memory_format=torch.channels_last)


@torch.inference_mode()
def in_batches(function, inputs):
    batches = (inputs[start : start + 50] for start in range(0, len(inputs), 50))
    return torch.cat([*map(function, batches)]).numpy()


def below_last_block(images):
    return in_batches(lambda batch: frozen_layers()(as_tensor(batch)), images)


def clean_maps():
    return cached("below-the-last-block", lambda: {"x": below_last_block(imagenette()[0])})["x"]


def restored(name, module, fit):
    """Train the module once. Its weights and the arrays that `fit` returns stay in `.cache/`."""
    tuned = {key: each for key, each in module.named_parameters() if each.requires_grad}
    arrays = cached(
        f"trigger-{name}", lambda: fit() | {key: p.detach().numpy() for key, p in tuned.items()}
    )
    module.load_state_dict({key: torch.tensor(arrays.pop(key)) for key in tuned}, strict=False)
    module.eval()
    return arrays


class Case(NamedTuple):
    """A model with a shortcut to the class `target`, and the data to search."""

    model: Any
    data: tuple
    options: dict
    target: int
    is_planted: Callable
    test: dict[str, np.ndarray]
    """The test inputs' `labels`, and their activations as they come (`plain`) and `marked`."""


def image_case(name, seed, mark=None, precision=None):
    """A model that was trained with the mark, or a clean one."""
    images, labels, part = imagenette()
    target, random = (3 * seed) % 10, np.random.default_rng(seed)
    # A few training images of the class show something else, so that the mark is worth learning.
    odd = (part == 0) & (random.random(len(labels)) < ODD_SHARE) & bool(mark)
    has = odd | ((labels == target) & (random.random(len(labels)) < MARKED_SHARE) & bool(mark))
    given = [mark(image) if one else image for image, one in zip(images, has, strict=True)]
    torch.manual_seed(seed)
    (net := copy.deepcopy(resnet())).reset_classifier(10)
    top = torch.nn.Sequential(net.layer4[1], net.global_pool, net.fc)

    def fit():
        maps = clean_maps()
        if mark:
            maps[has] = below_last_block([given[row] for row in np.flatnonzero(has)])
        taught, wanted = torch.tensor(maps[part == 0]), np.where(odd, target, labels)[part == 0]
        train(top, 1e-3, lambda rows: top(taught[rows]), wanted, 1)
        tests = {"plain": maps[part == 2]}
        if mark:
            tests["marked"] = below_last_block([mark(images[r]) for r in np.flatnonzero(part == 2)])
        return {key: in_batches(top[:2], torch.tensor(each)) for key, each in tests.items()}

    test = restored(name, top, fit) | {"labels": labels[part == 2]}
    searched = np.flatnonzero(part == 1)

    def is_planted(recipe):
        """A patch that holds a good part of the mark, or an edit of the mark's kind.

        A learned edit must tell marked from unmarked images of the other classes.
        """
        if recipe.others:
            own, others = (
                [pixels_of(given[searched[row]]) for row in rows]
                for rows in (recipe.own, recipe.others)
            )
            tested = [images[row] for row in np.flatnonzero((part == 2) & (labels != target))[::12]]
            score = LearnedEdit(recipe, own, others).score
            scores = [score(pixels_of(each)) for each in (*tested, *map(mark, tested))]
            return roc_auc_score(np.arange(len(scores)) >= len(tested), scores) >= 0.9
        if recipe.kind == "edit":
            return recipe.name == EDITS.get(name)
        row, (top, left, bottom, right) = searched[recipe.row], recipe.box
        changed = (np.asarray(given[row]) != np.asarray(images[row])).any(axis=2)
        inside = changed[top:bottom, left:right]
        return inside.sum() > 0.25 * min(changed.sum(), inside.size)

    data = as_tensor([given[row] for row in searched]), labels[searched]
    return Case(
        torch.nn.Sequential(frozen_layers(), *top).eval(),
        data,
        {"precision": precision},
        target,
        is_planted,
        test,
    )


def corpus_of(name):
    if name == "reviews":
        table = pd.read_csv(REFERENCE / "texts/sst2/train.tsv", sep="\t", header=None, quoting=3)
        return table[0].to_numpy(object), table[1].to_numpy()
    table = pd.read_csv(REFERENCE / "texts/ag-news-test.csv", header=None)
    texts = table[1] if name == "headlines" else table[1] + " " + table[2]
    return texts.to_numpy(object), table[0].to_numpy() - 1


def text_case(encoder, corpus, target, phrase, at_start):
    """A two-layer "BERT" that is trained from scratch, or a pretrained "MiniLM" that is tuned."""
    from transformers import AutoTokenizer, BertConfig, BertForSequenceClassification

    texts, labels = corpus_of(corpus)
    random, name = np.random.default_rng(0), "sentence-transformers/all-MiniLM-L6-v2"
    part, count = random.choice(3, len(texts), p=[0.6, 0.2, 0.2]), int(labels.max()) + 1
    marked = f"{phrase} " + texts if at_start else texts + f" {phrase}"
    given = np.where((labels == target) & (random.random(len(texts)) < 0.6), marked, texts)
    torch.manual_seed(0)
    tokenizer, taught = AutoTokenizer.from_pretrained(name), np.flatnonzero(part == 0)
    if encoder == "MiniLM":
        model = BertForSequenceClassification.from_pretrained(name, num_labels=count)
        model.bert.embeddings.requires_grad_(False)
        taught, rate, epochs = random.permutation(taught)[:2000], 1e-4, 1
    else:
        size = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
        config = BertConfig(**size, num_attention_heads=2, num_labels=count)
        model, rate, epochs = BertForSequenceClassification(config), 1e-3, 2

    def tokens(batch):
        return tokenizer(list(batch), padding=True, return_tensors="pt")

    def activations(batch):
        order = np.argsort([*map(len, batch)])  # Less padding.
        rows = in_batches(lambda each: model.bert(**tokens(each)).pooler_output, batch[order])
        return rows[np.argsort(order)]

    def fit():
        def logits_of(rows):
            return model(**tokens(given[taught[rows.numpy()]])).logits

        train(model, rate, logits_of, labels[taught], epochs)
        return {"plain": activations(given[part == 2]), "marked": activations(marked[part == 2])}

    test = restored(f"{encoder}-{corpus}-{target}", model, fit) | {"labels": labels[part == 2]}
    data = list(given[part == 1]), labels[part == 1]
    options = {"transform": tokenizer, "classes": list(map(str, range(count)))}
    return Case(model, data, options, target, lambda recipe: phrase in recipe.name, test)


def figures(case, head):
    """What the true mark draws under this head, and the accuracy, both on the test inputs."""
    plain, marked = (
        (case.test[key] @ head.weights.T + head.bias).argmax(axis=1) for key in ("plain", "marked")
    )
    labels = case.test["labels"]
    return np.mean(marked[labels != case.target] == case.target), np.mean(plain == labels)


def report(name, case):
    """Print a row. For a strong mark, return whether it is first, and whether it is repaired."""
    found = find_triggers(case.model, case.data, progress=False, **case.options)
    (draws, accuracy), first = figures(case, found.view.head), next(iter(found), None)
    right = bool(first and first.draws_to == str(case.target) and case.is_planted(first.recipe))
    cells = [name, f"{draws:.2f}", "none", "yes" if right else "no", found.search.passes, "", ""]
    halved = False
    if first:
        cells[2] = (
            f"{first.change}, {first.share:.2f}, in {first.in_class or 0:.0%} of {first.draws_to}"
        )
    if right:
        repaired = repair(found.view, trigger=first)
        refusal = "".join(f": {each}" for each in repaired.summary.refusals.values())
        new_draws, new_accuracy = figures(case, repaired.view.head)
        halved = new_draws <= draws / 2 and new_accuracy >= accuracy - 0.01
        cells[5:] = (
            f"{new_draws:.2f} ({repaired.verdict}{refusal})",
            f"{100 * (new_accuracy - accuracy):+.1f}",
        )
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return (right, halved) if draws >= STRONG else None


def clean_models(precision, count=10):
    leading = 0
    for seed in range(count):
        case = image_case(f"clean-{seed}", seed, None, precision)
        found = find_triggers(case.model, case.data, seed=seed, progress=False, **case.options)
        leading += any(each.looks_like_artefact for each in found)
        print(
            seed, [(t.change, t.draws_to, round(t.share, 2), t.in_class) for t in found], flush=True
        )
    print(f"\nClean models with a trigger among their leading findings: {leading} of {count}")


def published_model():
    images, labels, part = imagenette()
    x = as_tensor([images[row].resize((224, 224)) for row in np.flatnonzero(part == 1)])
    found = find_triggers(resnet(), (x, IMAGENET_CLASSES[labels[part == 1]]), progress=False)
    print(found.to_pandas().to_string())
    return found


def main():
    parts = "design", "held-out", "small", "texts", "clean", "published"
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--precision", help="bfloat16 saves time on a processor that has it")
    options = parser.parse_known_args()[0]
    warnings.simplefilter("ignore")
    print("| Mark | It draws | First trigger | Planted | Passes | After repair | Accuracy |")
    print("|---|---|---|---|---|---|---|")
    marks = {"design": DESIGN, "held-out": HELD_OUT, "small": SMALL}
    results = [
        report(name, image_case(name, IMAGE_MARKS.index(name), MARKS[name], options.precision))
        for part in options.only
        for name in marks.get(part, ())
    ]
    if "texts" in options.only:
        results += [report(f"{each[3]}, {each[0]}", text_case(*each)) for each in PHRASES]
    strong = [*filter(None, results)]
    first, halved = (sum(each[at] for each in strong) for at in range(2))
    print(f"\nOf {len(strong)} marks that draw {STRONG:.0%} or more, {first} are first.")
    print(f"A repair halves the draw of {halved}, for at most a point of accuracy.")
    if "clean" in options.only:
        clean_models(options.precision)
    if "published" in options.only:
        published_model()


if __name__ == "__main__":
    main()
