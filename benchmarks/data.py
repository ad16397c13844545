"""What it costs to add an image to a folder, and to run several models on the same images."""

import os
import shutil
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import Table, quick
from conceptviews import wiring
from conceptviews.extraction.data.images import DecodedImages, Images, decode
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.store import ROOT
from tests.support.extraction import extract
from tests.support.reference_data import unpacked


def cpu_seconds(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def stored_bytes():
    return sum(entry.size for entry in wiring.local_store(Settings()).entries(ROOT))


def photographs(folder, count):
    """ImageNet's, repeated with other trailing bytes, so that no two files are the same."""
    files = sorted(each for each in unpacked("imagenet-1000.zip").rglob("*") if each.is_file())
    for index in range(count):
        (target := folder / str(index % 10) / f"{index}.jpg").parent.mkdir(exist_ok=True)
        target.write_bytes(files[index % len(files)].read_bytes() + str(index).encode())


def one_more_image(table, scratch, count):
    import keras

    model = keras.applications.MobileNet((128, 128, 3), alpha=0.5, weights=None, classes=10)
    model.save(file := scratch / "model.keras")
    (folder := scratch / "images").mkdir()
    photographs(folder, 10)
    extract(file, folder)  # The model's start would flatter the ratio.
    photographs(folder, count)
    sizes = [stored_bytes()]
    first, whole = cpu_seconds(lambda: extract(file, folder))
    sizes.append(stored_bytes())
    shutil.copy(folder / "5" / "5.jpg", folder / "5" / "new.jpg")
    second, again = cpu_seconds(lambda: extract(file, folder))
    before, added = (sizes[1] - sizes[0]) / 2**20, (stored_bytes() - sizes[1]) / 2**20
    view = again.extracted.view.size / 2**20
    own = sum(each.stat().st_size for each in folder.rglob("*.jpg")) / 2**20
    what = f"One image added to {count:,}"
    few, all_shards = (run.steps_run.count("extract_shard") for run in (again, whole))
    table.row(f"{what}: shards extracted", f"{few}, {all_shards}", few / all_shards)
    table.row(f"{what}: CPU time", f"{second:.1f} s, {first:.1f} s", second / first)
    measured = f"{added:.1f} MB ({view:.1f} MB is the view), {before:.0f} MB"
    table.row(f"{what}: space", measured, added / before)
    table.row(
        "The first run's space against the folder", f"{before:.0f} MB, {own:.0f} MB", before / own
    )


def five_models(table, scratch, count):
    files = [each.read_bytes() for each in sorted(scratch.rglob("*.jpg"))[:count]]

    limit = Settings.model_fields["max_pixels"].default
    images = Images(lambda place: partial(decode, files[place], limit), count)

    def five_times(found):
        return cpu_seconds(lambda: [found[at].size for _ in range(5) for at in range(count)])[0]

    kept = DecodedImages(scratch, 2**32).through(images, "all")
    each, once = five_times(images), five_times(kept)
    what = f"Decoding {count:,} images for five models: once against each time"
    table.row(what, f"{once:.1f} s, {each:.1f} s", once / each)


def main():
    table = Table("Data")
    with TemporaryDirectory() as scratch:
        os.environ["CONCEPTVIEWS_HOME"] = f"{scratch}/home"
        one_more_image(table, Path(scratch), 200 if quick() else 5000)
        five_models(table, Path(scratch), 20 if quick() else 500)


if __name__ == "__main__":
    main()
