"""PyTorch models on a GPU: their predictions against the processor's, and their speed."""

import os
import shutil
import sys
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import timm
import torch
import transformers as hf
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

import conceptviews
from benchmarks.measure import Table, paired, quick
from conceptviews_shared.settings import cores
from tests.support import tiny_models
from tests.support.reference_data import unpacked

PUBLISHED = "hf:timm/mobilenetv3_small_100.lamb_in1k"


def against_the_processor(table, folder):
    cpu = conceptviews.extract(PUBLISHED, folder, device="cpu")
    for precision in ("float32", "bfloat16"):
        gpu = conceptviews.extract(PUBLISHED, folder, device="cuda", precision=precision)
        same, gap = gpu.predictions == cpu.predictions, np.abs(gpu.logits - cpu.logits).max()
        measured = (
            f"{same.sum():,} of {len(same):,}, logits within {gap:.1g}, "
            f"accuracy {gpu.accuracy:.3f} and {cpu.accuracy:.3f}"
        )
        table.row(
            f"MobileNetV3 in {precision}: equal predictions", measured, 100 * same.mean(), "%"
        )


def compare(table, what, count, ours, loop):
    """Each run gets a new cache, and both have run once before they are timed."""

    def uncached():
        with TemporaryDirectory() as os.environ["CONCEPTVIEWS_HOME"]:
            ours()

    paired(uncached, loop, runs=1)
    ours_took, loop_took = paired(uncached, loop, runs=1)
    table.row(
        what,
        f"{count / ours_took:,.0f} and {count / loop_took:,.0f} a second",
        ours_took / loop_took,
    )


def on_images(table, name, folder):
    model = timm.create_model(name).eval().cuda()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    images = ImageFolder(folder, transform)
    loader = DataLoader(images, 128, num_workers=cores(), pin_memory=True)

    @torch.inference_mode()
    def loop():
        return torch.cat([model(x.cuda(non_blocking=True)) for x, _ in loader]).cpu()

    # With the transform given, random weights do not start a search for the right pixel range.
    for form, ours in {
        "a folder": partial(conceptviews.extract, model, folder, transform=transform),
        "the same loader": partial(conceptviews.extract, model, loader),
    }.items():
        compare(table, f"{name} on {form}, against a DataLoader loop", len(images), ours, loop)


def on_texts(table, count):
    model = hf.BertForSequenceClassification(hf.BertConfig()).eval().cuda()
    tokenizer, texts = tiny_models.tokenizer(), tiny_models.sentences(count, longest=128)

    @torch.inference_mode()
    def loop():
        batches = DataLoader(sorted(texts, key=len), 128)
        tokens = (tokenizer(each, padding=True, return_tensors="pt") for each in batches)
        return torch.cat([model(**each.to("cuda")).logits for each in tokens]).cpu()

    what = "BERT-base on texts, against a loop over sorted batches"
    compare(
        table, what, count, lambda: conceptviews.extract(model, texts, transform=tokenizer), loop
    )


def main():
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a GPU.")
    table, imagenet = Table(torch.cuda.get_device_name()), unpacked("imagenet-1000.zip")
    against_the_processor(table, imagenet)
    with TemporaryDirectory() as scratch:
        for file in imagenet.glob("*/*.jpg"):
            (folder := Path(scratch, file.parent.name)).mkdir(exist_ok=True)
            for number in range(1 if quick() else 10):
                shutil.copyfile(file, folder / f"{number}-{file.name}")
        for name in ("resnet50", "vit_base_patch16_224"):
            on_images(table, name, Path(scratch))
    on_texts(table, 1000 if quick() else 10_000)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Of random weights.
    main()
