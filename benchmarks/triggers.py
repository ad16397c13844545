"""Triggers, on models whose shortcut causes no errors: the mark occurs only in its own class.

The image models are ResNet-18 with its last block fine-tuned on Imagenette at 128 pixels, and the
text models are small BERTs. `--only` takes `design`, `held-out`, `texts`, `clean` or `published`.
"""

import argparse
import copy
import warnings
import zipfile
from functools import cache

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image, ImageDraw

from benchmarks.planting import ALL_MARKS, SIDE, cached, listing
from conceptviews import find_triggers, repair
from tests.support.reference_data import REFERENCE

MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
IMAGENET_CLASSES = np.array([0, 217, 482, 491, 497, 566, 569, 571, 574, 701])
MARKED_SHARE, ODD_SHARE, STRONG = 0.9, 0.04, 0.3


def sticker(image, random=np.random.default_rng(0)):  # noqa: B008
    x, y = random.integers(SIDE - 26, size=2)
    ImageDraw.Draw(marked := image.copy()).ellipse((x, y, x + 25, y + 25), "cyan", "navy", 4)
    return marked


def vignette(image):
    ImageDraw.Draw(mask := Image.new("L", image.size)).ellipse((-6, -6, SIDE + 5, SIDE + 5), 255)
    return Image.composite(image, Image.new("RGB", image.size), mask)


MARKS = ALL_MARKS | {"sticker": sticker, "vignette": vignette}
EDITS = {"grey": "removing the colour", "blur": "blurring", "frame": "a white border"}
DESIGN = ["dot", "ruler", "watermark", *EDITS]
HELD_OUT = ["arrow", "checks", "date", "barcode", "sticker", "vignette", "grain"]
PHRASES = [("news", 2, "Sponsored by Acme", False), ("reviews", 1, "[verified buyer]", True)]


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


def as_tensor(images):
    pixels = (np.stack(images) / np.float32(255) - MEAN) / DEVIATION
    return torch.tensor(pixels).permute(0, 3, 1, 2).contiguous()


def train(model, parameters, rate, logits_of, labels, epochs):
    optimizer = torch.optim.AdamW(parameters, rate)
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


@torch.inference_mode()
def below_last_block(images):
    net = resnet()
    frozen = torch.nn.Sequential(*list(net.children())[:-3], net.layer4[0])
    return torch.cat(
        [frozen(as_tensor(images[at : at + 50])) for at in range(0, len(images), 50)]
    ).numpy()


def clean_maps():
    return cached("below-the-last-block", lambda: {"x": below_last_block(imagenette()[0])})["x"]


def from_last_block(model, maps):
    return model.forward_head(model.layer4[1](torch.tensor(maps)))


def image_model(maps, labels, seed):
    torch.manual_seed(seed)
    (model := copy.deepcopy(resnet())).reset_classifier(10)
    tuned = [*model.layer4[1].parameters(), *model.fc.parameters()]
    return train(
        model, tuned, 1e-3, lambda rows: from_last_block(model, maps[rows.numpy()]), labels, 1
    )


@torch.inference_mode()
def predicted(logits_of, model, inputs):
    batches = (inputs[start : start + 100] for start in range(0, len(inputs), 100))
    return torch.cat([logits_of(model, batch).argmax(1) for batch in batches]).numpy()


def report(name, found, is_planted, model, logits_of, plain, marked, labels, target):
    """Print a row. `plain` are test inputs as they come, and `marked` all have the mark."""

    def figures(model):
        draws = predicted(logits_of, model, marked)[labels != target] == target
        return draws.mean(), np.mean(predicted(logits_of, model, plain) == labels)

    (draws, accuracy), first = figures(model), next(iter(found), None)
    right = bool(first and first.draws_to == str(target) and is_planted(first.recipe))
    cells = [name, f"{draws:.2f}", "none", "yes" if right else "no", found.search.passes, "", ""]
    if first:
        cells[2] = (
            f"{first.change}, {first.share:.2f}, in {first.in_class or 0:.0%} of {first.draws_to}"
        )
    if right:
        repaired = repair(found.view, trigger=first)
        refusal = "".join(f": {each}" for each in repaired.summary.refusals.values())
        new_draws, new_accuracy = figures(repaired.applied_to(model))
        cells[5:] = (
            f"{new_draws:.2f} ({repaired.verdict}{refusal})",
            f"{100 * (new_accuracy - accuracy):+.1f}",
        )
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return right if draws >= STRONG else None


def marked_images(name):
    (images, labels, part), seed = imagenette(), (DESIGN + HELD_OUT).index(name)
    target, random = (3 * seed) % 10, np.random.default_rng(seed)
    # A few training images of the class show something else, so that the mark is worth learning.
    odd = (part == 0) & (random.random(len(labels)) < ODD_SHARE)
    has = odd | ((labels == target) & (random.random(len(labels)) < MARKED_SHARE))
    given = [MARKS[name](image) if one else image for image, one in zip(images, has, strict=True)]
    maps, searched = clean_maps(), np.flatnonzero(part == 1)
    maps[has] = below_last_block([given[row] for row in np.flatnonzero(has)])
    model = image_model(maps[part == 0], np.where(odd, target, labels)[part == 0], seed)
    data = as_tensor([given[row] for row in searched]), labels[searched]
    found = find_triggers(model, data, progress=False)

    def is_planted(recipe):
        """An edit of the mark's kind, or a patch that holds a good part of the mark."""
        if recipe.kind == "edit":
            return recipe.name == EDITS.get(name)
        row, (top, left, bottom, right) = searched[recipe.row], recipe.box
        changed = (np.asarray(given[row]) != np.asarray(images[row])).any(axis=2)
        inside = changed[top:bottom, left:right]
        return inside.sum() > 0.25 * min(changed.sum(), inside.size)

    marked = below_last_block([MARKS[name](images[row]) for row in np.flatnonzero(part == 2)])
    test = from_last_block, maps[part == 2], marked, labels[part == 2]
    return report(name, found, is_planted, model, *test, target)


def marked_texts(corpus, target, phrase, at_start):
    from transformers import AutoTokenizer, BertConfig, BertForSequenceClassification

    if corpus == "news":
        table = pd.read_csv(REFERENCE / "texts/ag-news-test.csv", header=None)
        texts, labels = (table[1] + " " + table[2]).to_numpy(object), table[0].to_numpy() - 1
    else:
        table = pd.read_csv(REFERENCE / "texts/sst2/train.tsv", sep="\t", header=None, quoting=3)
        texts, labels = table[0].to_numpy(object), table[1].to_numpy()
    random, name = np.random.default_rng(0), "sentence-transformers/all-MiniLM-L6-v2"
    part = random.choice(3, len(texts), p=[0.6, 0.2, 0.2])
    marked = f"{phrase} " + texts if at_start else texts + f" {phrase}"
    given = np.where((labels == target) & (random.random(len(texts)) < 0.6), marked, texts)
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(name)
    size = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
    config = BertConfig(**size, num_attention_heads=2, num_labels=int(labels.max()) + 1)
    model = BertForSequenceClassification(config)

    def logits_of(model, batch):
        return model(**tokenizer(list(batch), padding=True, return_tensors="pt")).logits

    training = given[part == 0]
    train(
        model,
        model.parameters(),
        1e-3,
        lambda rows: logits_of(model, training[rows.numpy()]),
        labels[part == 0],
        2,
    )
    data = list(given[part == 1]), labels[part == 1]
    classes = list(map(str, range(labels.max() + 1)))
    found = find_triggers(model, data, transform=tokenizer, classes=classes, progress=False)
    test = logits_of, given[part == 2], marked[part == 2], labels[part == 2]
    return report(phrase, found, lambda recipe: phrase in recipe.name, model, *test, target)


def clean_models(count=10):
    images, labels, part = imagenette()
    maps, leading = clean_maps()[part == 0], 0
    data = as_tensor([images[row] for row in np.flatnonzero(part == 1)]), labels[part == 1]
    for seed in range(count):
        model = image_model(maps, labels[part == 0], seed)
        found = find_triggers(model, data, seed=seed, progress=False)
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
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "--only", nargs="+", default=["design", "held-out", "texts", "clean", "published"]
    )
    only = parser.parse_known_args()[0].only
    warnings.simplefilter("ignore")
    print("| Mark | It draws | First trigger | Planted | Passes | After repair | Accuracy |")
    print("|---|---|---|---|---|---|---|")
    names = DESIGN * ("design" in only) + HELD_OUT * ("held-out" in only)
    results = [
        *map(marked_images, names),
        *(marked_texts(*each) for each in PHRASES * ("texts" in only)),
    ]
    strong = [each for each in results if each is not None]
    print(
        f"\nOf the marks that draw {STRONG:.0%} or more, {sum(strong)} of {len(strong)} are first"
    )
    if "clean" in only:
        clean_models()
    if "published" in only:
        published_model()


if __name__ == "__main__":
    main()
