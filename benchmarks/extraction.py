"""From image files to a stored view: against stock Keras, the bare forward pass, and at scale."""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.measure import Table, quick, run_measured, seconds, timed_on_both_clocks
from conceptviews import wiring
from conceptviews.client.staging import stage
from conceptviews.extraction.forward import batch_size
from conceptviews.extraction.steps.views import extract_view
from conceptviews.reporting.analyses import AnalyzeJob
from conceptviews_shared.messages.base import Outputs
from conceptviews_shared.settings import Settings
from tests.support.reference_data import unpacked

SHAPE = (224, 224, 3)

# Step processes set this for themselves, and the peers get the same.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def extract(model, data):
    """All of it, with nothing cached: packing the folder, shards, decoding, checks, the view."""
    shutil.rmtree(Settings().home, ignore_errors=True)
    job = stage(AnalyzeJob(models=[model], data=data))

    async def plan_view():
        extracted = await extract_view(job.models[0], "model", job.data)
        return Outputs(files={"view.npz": extracted.view})

    wiring.embedded_runner(Settings()).run(plan_view, lambda steps: None)


def some_of_imagenet(folder, count):
    """One image each of so many classes, evenly spread."""
    for each in sorted(unpacked("imagenet-1000.zip").iterdir())[:: 1000 // count]:
        shutil.copytree(each, folder / each.name)
    return folder


def stock_predict(model, folder):
    import keras

    images = keras.utils.image_dataset_from_directory(
        folder, label_mode=None, image_size=SHAPE[:2], shuffle=False, verbose=False
    )
    model.predict(images, verbose=0)


def bare_forward(model, count):
    """A frozen graph on tensors that are ready."""
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    call = tf.function(lambda x: model(x, training=False))
    frozen = convert_variables_to_constants_v2(
        call.get_concrete_function(tf.TensorSpec((None, *SHAPE)))
    )
    batch = tf.random.normal((size := batch_size(SHAPE), *SHAPE))
    frozen(batch)
    return lambda: [frozen(batch[: count - start])[0].numpy() for start in range(0, count, size)]


def against_keras(table, scratch, count):
    import keras

    folder = some_of_imagenet(scratch / "imagenet", count)
    warm_up = some_of_imagenet(scratch / "warm-up", 10)
    model = keras.applications.ResNet50(weights=None)
    model.save(file := scratch / "resnet50.keras")
    stock_predict(model, warm_up)
    extract(file, warm_up)
    rivals = {
        "ours": lambda: extract(file, folder),
        "`predict`": lambda: stock_predict(model, folder),
        "the forward pass": bare_forward(model, count),
    }
    for clock, took in timed_on_both_clocks(rivals, 1 if quick() else 3).items():
        for peer in ("`predict`", "the forward pass"):
            what = f"ResNet-50, loaded, on {count:,} images against {peer}: {clock}"
            measured = f"{took['ours']:.1f} s, {took[peer]:.1f} s"
            table.row(what, measured, took["ours"] / took[peer])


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
    table.row(f"{what}: time", f"{times[1]:.1f} s, {times[0]:.1f} s", times[1] / times[0])
    table.row(
        f"{what}: the worker's peak memory",
        f"{peaks[1]:.0f} MB, {peaks[0]:.0f} MB",
        peaks[1] / peaks[0],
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
        against_keras(table, Path(scratch), 20 if quick() else 250)


if __name__ == "__main__":
    timed(*sys.argv[2:]) if sys.argv[1:2] == ["timed"] else main()
