"""PyTorch models: against their own libraries, against a DataLoader loop, in bfloat16, at scale."""

import io
import os
import shutil
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

import conceptviews
from benchmarks.extraction import extract as extract_as_job
from benchmarks.extraction import some_of_imagenet
from benchmarks.measure import Table, quick, run_measured, timed_on_both_clocks
from conceptviews_shared.settings import cores
from tests.support.reference_data import REFERENCE

RESNET18 = "timm/resnet18.a1_in1k"
IMAGE_MODELS = [
    RESNET18,
    "timm/resnet50.a1_in1k",
    "microsoft/resnet-50",
    "google/vit-base-patch16-224",
]
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def timm_model(repository):
    import timm

    model = timm.create_model(f"hf-hub:{repository}", pretrained=True).eval()
    return model, timm.data.create_transform(**timm.data.resolve_model_data_config(model))


@torch.inference_mode()
def own_logits(repository, images):
    """As the library's manual says to."""
    if repository.startswith("timm/"):
        model, transform = timm_model(repository)
        return model(torch.stack(list(map(transform, images)))).numpy()
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    inputs = AutoImageProcessor.from_pretrained(repository)(images, return_tensors="pt")
    return AutoModelForImageClassification.from_pretrained(repository)(**inputs).logits.numpy()


def agreement_row(table, what, ours, theirs, more=""):
    same = int(np.sum(ours.argmax(1) == theirs.argmax(1)))
    measured = f"{same:,} of {len(ours):,}, logits within {np.abs(ours - theirs).max():.1g}{more}"
    table.row(f"{what}: equal predictions", measured, 100 * same / len(ours), "%")


def against_the_libraries(table, folder):
    for repository in IMAGE_MODELS:
        view = conceptviews.extract(f"hf:{repository}", folder)
        images = [Image.open(folder / name).convert("RGB") for name in view.objects]
        agreement_row(table, repository, view.logits, own_logits(repository, images))


def against_the_pipeline(table, scratch, count):
    from transformers import pipeline

    lines = (REFERENCE / "texts" / "sst2" / "test.tsv").read_text("utf-8").splitlines()[:count]
    lines.sort(key=len)  # So that the pipeline pads little.
    (file := scratch / "sst2.tsv").write_text("\n".join(lines), "utf-8")
    view = conceptviews.extract(f"hf:{SST2}", file, columns={"text": 1, "label": 2})
    texts, labels = zip(*(line.split("\t") for line in lines), strict=True)
    classify = pipeline("text-classification", SST2, top_k=None, function_to_apply="none")
    answers = classify(list(texts), batch_size=32)
    by_name = [{each["label"]: each["score"] for each in answer} for answer in answers]
    theirs = np.array([[scores[name] for name in view.classes] for scores in by_name])
    accuracy = np.mean(theirs.argmax(1) == np.array(labels, int))
    more = f", accuracy {view.accuracy:.4f} and {accuracy:.4f}"
    agreement_row(table, "DistilBERT on SST-2's test set", view.logits, theirs, more)


@torch.inference_mode()
def loader_loop(model, transform, folder):
    """The activations and nothing else, with a decoding process for each core."""
    loader = DataLoader(datasets.ImageFolder(folder, transform), 16, num_workers=cores())
    features = (model.forward_features(x) for x, _ in loader)
    return torch.cat([model.forward_head(each, pre_logits=True) for each in features])


def against_a_loop(table, folder, warm_up, runs):
    model, transform = timm_model(RESNET18)
    model.to(memory_format=torch.channels_last)
    rivals = {
        "loop": lambda data=folder: loader_loop(model, transform, data),
        "extract": lambda data=folder: conceptviews.extract(model, data),
        "job": lambda data=folder: extract_as_job(f"hf:{RESNET18}", data),
        "bfloat16": lambda data=folder: conceptviews.extract(model, data, precision="bfloat16"),
    }
    for rival in rivals.values():
        rival(warm_up)
    clocks = timed_on_both_clocks(rivals, runs)
    what = f"ResNet-18 on {len(list(folder.iterdir())):,} images"
    for clock, took in clocks.items():
        for ours in ("extract", "job"):
            measured, ratio = f"{took[ours]:.1f} s, {took['loop']:.1f} s", took[ours] / took["loop"]
            table.row(f"{what}, {ours} against the loop: {clock}", measured, ratio)
        measured = f"{took['bfloat16']:.1f} s, {took['extract']:.1f} s"
        speed = took["extract"] / took["bfloat16"]
        table.row(f"{what}, the speed of bfloat16: {clock}", measured, speed)


def bfloat16_agreement(table, folder, count):
    """Against the view that plain PyTorch gave in float32."""
    full = conceptviews.View.load(REFERENCE / "views" / "resnet18.npz")
    full = full.take(np.arange(0, len(full), len(full) // count))
    half = conceptviews.extract(f"hf:{RESNET18}", folder, precision="bfloat16")
    more = f", accuracy {half.accuracy:.3f} and {full.accuracy:.3f}"
    agreement_row(table, "ResNet-18 in bfloat16 and float32", half.logits, full.logits, more)


def level_memory(table, scratch, count):
    noise, files = np.random.default_rng(0), []
    for _ in range(100):
        Image.fromarray(noise.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(
            file := io.BytesIO(), "JPEG"
        )
        files.append(file.getvalue())
    folder, peaks = scratch / "small", []
    for start, stop in [(0, count), (count, 10 * count)]:
        for index in range(start, stop):
            (file := folder / str(index % 10) / f"{index}.jpg").parent.mkdir(0o777, True, True)
            file.write_bytes(files[index % len(files)])
        command = [sys.executable, "-m", __spec__.name, "small", folder]
        peaks.append(run_measured(command).largest_process_bytes / 2**20)
    shutil.rmtree(folder)
    what = f"A small model's peak memory on {10 * count:,} images against {count:,}"
    table.row(what, f"{peaks[1]:.0f} MB, {peaks[0]:.0f} MB", peaks[1] / peaks[0])


def small_model_on(folder):
    nn = torch.nn
    layers = nn.Conv2d(3, 64, 4, 4), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    model = nn.Sequential(*layers, nn.Linear(64, 10))
    conceptviews.extract(model, folder, transform=transforms.ToTensor())


def main():
    table = Table("PyTorch")
    with TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        os.environ["CONCEPTVIEWS_HOME"] = str(scratch / "home")
        few = some_of_imagenet(scratch / "few", 4 if quick() else 40)
        against_the_libraries(table, few)
        against_the_pipeline(table, scratch, 20 if quick() else None)
        many = some_of_imagenet(scratch / "many", 20 if quick() else 250)
        against_a_loop(table, many, few, 1 if quick() else 3)
        count = 20 if quick() else 1000
        bfloat16_agreement(table, some_of_imagenet(scratch / "all", count), count)
        level_memory(table, scratch, 100 if quick() else 10_000)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Of random weights, and of classes without an image.
    small_model_on(sys.argv[2]) if sys.argv[1:2] == ["small"] else main()
