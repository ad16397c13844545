"""From image files to a stored view: against stock Keras, the bare forward pass, and at scale."""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.measure import Table, paired, quick, run_measured, seconds
from conceptviews import wiring
from conceptviews.api.staging import stage
from conceptviews.coordinator.plans.extraction import extract_view
from conceptviews.extraction.data.batches import map_ahead
from conceptviews.extraction.forward import batch_size
from conceptviews_shared.messages.analysis import AnalyzeJob
from conceptviews_shared.messages.base import Outputs
from conceptviews_shared.runtime.settings import Settings
from tests.support.reference_data import unpacked

REPOSITORY = "timm/resnet18.a1_in1k"
SHAPE = (224, 224, 3)

# Step processes set this for themselves, and the peers get the same.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def extract(model, data):
    """All of it, with nothing cached: packing the folder, shards, decoding, checks, the view."""
    shutil.rmtree(Settings().home, ignore_errors=True)
    job = stage(AnalyzeJob(models=[model], data=data))

    async def plan_view(plan):
        extracted = await extract_view(plan, job.models[0], "model", job.data)
        return Outputs(files={"view.npz": extracted.view})

    wiring.embedded_runner(Settings()).run(plan_view, lambda steps: None)


def stock_model():
    import keras_hub

    return keras_hub.models.ImageClassifier.from_preset(f"hf://{REPOSITORY}", preprocessor=None)


def stock_predict(model, folder):
    import keras

    images = keras.utils.image_dataset_from_directory(
        folder, label_mode=None, image_size=SHAPE[:2], shuffle=False, verbose=False
    )
    model.predict(images, verbose=0)


def bare_forward(model, count, at_once):
    """A frozen graph on tensors that are ready, `at_once` batches at a time."""
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    call = tf.function(lambda x: model(x, training=False))
    frozen = convert_variables_to_constants_v2(
        call.get_concrete_function(tf.TensorSpec((None, *SHAPE)))
    )
    batch = tf.random.normal((size := batch_size(SHAPE), *SHAPE))
    frozen(batch)

    def forward(start):
        return frozen(batch[: count - start])[0].numpy()

    return lambda: list(map_ahead(forward, range(0, count, size), at_once))


def against_keras(table, scratch, count):
    folder, warm_up = scratch / "imagenet", scratch / "warm-up"
    for index, each in enumerate(sorted(unpacked("imagenet-1000.zip").iterdir())[:count]):
        shutil.copytree(each, folder / each.name)
        if index < 10:
            shutil.copytree(each, warm_up / each.name)
    model = stock_model()
    stock_predict(model, warm_up)
    extract(f"hf:{REPOSITORY}", warm_up)
    ours, stock, bare, overlapped = paired(
        lambda: extract(f"hf:{REPOSITORY}", folder),
        lambda: stock_predict(model, folder),
        bare_forward(model, count, 1),
        bare_forward(model, count, 2),
        runs=1 if quick() else 3,
    )
    what = f"ResNet-18, loaded, on {count:,} images"
    table.row(f"{what}: against `predict`", f"{ours:.1f} s, {stock:.1f} s", ours / stock, at_most=1)
    table.row(
        f"{what}: against the forward pass",
        f"{ours:.1f} s, {bare:.1f} s",
        ours / bare,
        at_most=1.15,
    )
    measured = f"{ours:.1f} s, {overlapped:.1f} s"
    table.row(f"{what}: against two such passes at a time", measured, ours / overlapped)


def small_images(folder, count):
    """JPEG files of 32 × 32 in ten class folders."""
    noise = np.random.default_rng(0)
    for label in range(10):
        (folder / str(label)).mkdir(parents=True)
    for index in range(count):
        pixels = noise.integers(256, size=(32, 32, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / str(index % 10) / f"{index}.jpg")
    return folder


def at_scale(table, scratch, count):
    import keras

    layers = [keras.layers.Conv2D(width, 3, 2, activation="relu") for width in (16, 64)]
    top = [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(10)]
    keras.Sequential([keras.Input((32, 32, 3)), *layers, *top]).save(model := scratch / "m.keras")
    warm_up, times, peaks = small_images(scratch / "few", 20), [], []
    for images in (count, 10 * count):
        folder, timing = small_images(scratch / str(images), images), scratch / "seconds"
        command = [sys.executable, "-m", __spec__.name, "timed", model, warm_up, folder, timing]
        peaks.append(run_measured(command).largest_process_bytes / 2**20)
        times.append(float(timing.read_text()))
    what = f"A small model, loaded, on {10 * count:,} images against {count:,}"
    table.row(
        f"{what}: time", f"{times[1]:.1f} s, {times[0]:.1f} s", times[1] / times[0], at_most=11
    )
    table.row(
        f"{what}: the worker's peak memory",
        f"{peaks[1]:.0f} MB, {peaks[0]:.0f} MB",
        peaks[1] / peaks[0],
        at_most=1.2,
    )


def timed(model, warm_up, folder, timing):
    """In a process of its own, for its memory. TensorFlow's start would flatter the ratio."""
    extract(model, warm_up)
    Path(timing).write_text(str(seconds(lambda: extract(model, folder))))


def main():
    table = Table("Extraction")
    with TemporaryDirectory() as scratch:
        os.environ["CONCEPTVIEWS_HOME"] = f"{scratch}/home"
        at_scale(table, Path(scratch), 200 if quick() else 10_000)
        against_keras(table, Path(scratch), 16 if quick() else 1000)


if __name__ == "__main__":
    timed(*sys.argv[2:]) if sys.argv[1:2] == ["timed"] else main()
