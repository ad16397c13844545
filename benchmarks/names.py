"""Whether suggested names fit planted marks and Imagenette's classes, and how long naming takes.

SigLIP's vectors are kept in `.cache/`, so only the last row costs much a second time.
"""

import json
import sys
import zipfile
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image

from benchmarks import planting
from benchmarks.measure import Table, quick, run_measured
from conceptviews import View, audit, learn_features
from conceptviews.auditing.features.features import summarise_features
from conceptviews.auditing.naming.names import name_all, name_group
from conceptviews.auditing.naming.results import Contrast, Phrases
from conceptviews.auditing.naming.scoring import Evidence
from conceptviews.auditing.naming.shortlist import contrast_of, shortlist
from conceptviews.auditing.naming.steps import IMAGES
from conceptviews.auditing.naming.vocabulary import built_in_vocabulary
from conceptviews.extraction.models import hub
from conceptviews.extraction.models.hugging_face import image_text_kind
from conceptviews.extraction.models.network import LoadOptions
from conceptviews.extraction.models.pytorch.encoders import Encoder
from conceptviews.extraction.steps.embedding import SIGLIP
from conceptviews_shared.settings import Settings
from tests.support.reference_data import PROJECT, REFERENCE

CACHE = PROJECT / ".cache" / "siglip"
# Which phrases count as fitting. These lists are model-labelled, and were fixed before the runs.
MARKS = {
    "checks": "a checkerboard pattern, a QR code, a grid",
    "frame": "a white border, a coloured border, a picture frame",
    "date": "a date stamp, numbers, text, a caption, a watermark",
    "blur": "a blurry photo, motion blur, a low-resolution image, a blurred background",
    "dark": "a dark photo, a photo taken at night",
    "jpeg": "JPEG compression artefacts, a pixelated image, a low-resolution image, "
    "a corrupted image",
    "tilt": "a tilted photo, a photo turned on its side",
    "watermark": "a watermark, text, a caption, a web address, a signature, a logo",
}
FURTHER_MARKS = {
    "dot": "a dot, a circle, a logo, a sticker, a coloured patch, an icon",
    "ruler": "a ruler, a tape measure",
    "grey": "a black-and-white photo",
    "bright": "an overexposed photo, faded colours",
    "upside-down": "an upside-down photo",
    "box": "a black box covering part of the picture, a square, black bars",
    "barcode": "a barcode, stripes, a QR code",
    "tint": "a blue tint",
}
CLASSES = {
    "tench": "a fish, a carp, a trout, a fisherman",
    "springer": "a dog, a spaniel, a puppy, a hound",
    "cassette player": "a cassette, a stereo, a radio, electronics",
    "chainsaw": "a chainsaw, a saw, a power tool, a tool",
    "church": "a church, a spire, a building, a temple, a tower",
    "French horn": "a brass instrument, a musical instrument, a tuba, a trumpet, a trombone, "
    "someone playing music, a musician, horns",
    "garbage truck": "a truck, a vehicle, rubbish, a rubbish bin",
    "gas pump": "a petrol station, a pump",
    "golf ball": "a golf ball, a ball, a golf course, a golf club",
    "parachute": "a parachute, something flying, a glider",
}
OWN_NAMES = {"a cassette", "a chainsaw", "a church", "horns", "a truck", "a pump"}
OWN_NAMES |= {"a golf ball", "a parachute"}


@cache
def siglip() -> Encoder:
    folder = hub.snapshot(name := hub.pinned(SIGLIP.model, image_text_kind), image_text_kind)
    with TemporaryDirectory() as scratch:
        return Encoder(folder, LoadOptions(name, Path(scratch), Settings()), image_text_kind)


def vectors(kind: str, keys: list[str], embed) -> np.ndarray:
    path = CACHE / f"{kind}.npz"
    known = dict(zip(*np.load(path).values(), strict=True)) if path.exists() else {}
    if new := [key for key in keys if key not in known]:
        known |= dict(zip(new, embed(new), strict=True))
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez(path, list(known), list(known.values()))
    return np.array([known[key] for key in keys])


def image_keys(mark: str = "", marked: np.ndarray | bool = False) -> np.ndarray:
    """For each row of a view, its mark if it has it, and its path."""
    paths, _, training = planting.listing("imagenette.zip")
    return np.char.add(np.where(marked, f"{mark}:", ":"), paths[~training])


def planted_keys(mark: str) -> np.ndarray:
    training = planting.listing("imagenette.zip")[2]
    return image_keys(mark, planting.marked_features(mark)[1][~training])


def pictures(keys: list[str]):
    with zipfile.ZipFile(REFERENCE / "imagenette.zip") as files:
        for mark, path in (key.split(":") for key in keys):
            image = Image.open(files.open(path)).convert("RGB").resize((planting.SIDE,) * 2)
            yield planting.ALL_MARKS[mark](image) if mark else image


def look(rows: list[int], keys: np.ndarray, phrases: Phrases) -> Evidence:
    def embed(new: list[str]) -> np.ndarray:
        return siglip().of_images(enumerate(pictures(new)), range(len(new)), lambda *_: None)

    images = vectors("images", keys[rows].tolist(), embed)
    texts = vectors("phrases", phrases.all, lambda new: siglip().of_phrases(new, lambda *_: None))
    return Evidence.of_images(rows, images, phrases, texts).about(phrases.names)


def fits(subject: str, names: list, fitting: str) -> bool:
    found = any(each.name.removeprefix("a photo with ") in fitting.split(", ") for each in names)
    listed = ", ".join(f"{each.name} {each.score:.2f}" for each in names)
    print(f"{'fits' if found else 'MISS'}  {subject}: {listed}", file=sys.stderr, flush=True)
    return found


@lru_cache(1)
def learned(view: View):
    return (features := learn_features(view)), summarise_features(view, features)


def drawn(view: View, slices: dict):
    features, summary = learned(view)
    return features, summary, shortlist(view, features, summary, slices, IMAGES, 0)


def named(subject: str, view: View, group: Contrast, keys: np.ndarray, fitting: str) -> bool:
    evidence = look([*group.members, *group.controls], keys, built_in_vocabulary())
    return fits(
        subject, name_group(group, view.labels, evidence, np.random.default_rng(0)), fitting
    )


def planted_marks(table: Table) -> None:
    """A mark that causes no errors makes no slice, so each is also named from its true group."""
    groups, slices = [], []
    for mark, fitting in list(MARKS.items())[: 1 if quick() else None]:
        planted, keys = planting.marked_images(mark), planted_keys(mark)
        view, truth = planted.view, np.flatnonzero(planted.truth)
        groups.append(named(mark, view, drawn(view, {mark: truth})[2].slices[mark], keys, fitting))
        found = {each.id: each.members for each in audit(view).slices}
        for id, rows in found.items():
            if (f1 := 2 * planted.truth[rows].sum() / (len(truth) + len(rows))) >= 0.4:
                group = drawn(view, found)[2].slices[id]
                slices.append(named(f"{mark}, {id} (F1 {f1:.2f})", view, group, keys, fitting))
                break
    table.row("Planted marks with a fitting name", f"of {len(groups)}", sum(groups), "")
    table.row("The same, from the audit's slice", f"of the {len(slices)} found", sum(slices), "")


def further_marks(table: Table) -> None:
    """These had no say in the vocabulary's wording. Each goes on 40 images drawn at random."""
    view, random, found = planting.plain_images(), np.random.default_rng(0), 0
    rows = drawn(view, {})[2].rows
    for mark, fitting in FURTHER_MARKS.items():
        group = contrast_of(np.arange(len(rows)) < 40, random.permutation(rows), view.labels, 40)
        keys = image_keys(mark, np.isin(np.arange(len(view)), group.members))
        found += named(mark, view, group, keys, fitting)
    table.row("Further marks with a fitting name", "of 8", found, "")


def classes_and_chance(table: Table) -> None:
    """The view's classes are only numbered."""
    view, usual = planting.plain_images(), built_in_vocabulary()
    features, summary, listed = drawn(view, {})
    struck = usual.model_copy(update={"names": [n for n in usual.names if n not in OWN_NAMES]})
    leading = {each.name: next(iter(each.features)) for each in summary.leading}
    for phrases, how in (
        (usual, ""),
        (struck, ", with their own names struck from the vocabulary"),
    ):
        evidence = look(listed.rows, image_keys(), phrases)
        names = name_all(view, features, listed, evidence, "", 0)
        by_feature = {at: names.features.get(feature, []) for at, feature in leading.items()}
        for what, by_class in (("Classes", names.classes), ("Their leading features", by_feature)):
            found = [
                fits(f"{what}, {name}", by_class.get(str(at), []), fitting)
                for at, (name, fitting) in enumerate(CLASSES.items())
            ]
            table.row(f"{what} with a fitting name{how}", "of 10", sum(found), "")
    table.row("Features with any name", f"of {features.neurons}", len(names.features), "")
    table.row("Neurons with any name", f"of {view.neurons}", len(names.neurons), "")

    evidence, random = look(listed.rows, image_keys(), usual), np.random.default_rng(0)
    runs, flukes = 2000, 0
    for run in range(runs):
        order = random.permutation(listed.rows)
        # Every other group lies in two classes, as slices often do.
        allowed = random.permutation(10)[: 2 if run % 2 else 10]
        inside = np.isin(view.labels[order], allowed)
        inside &= inside.cumsum() <= random.integers(12, 61)
        order, inside = order[again := random.permutation(len(order))], inside[again]
        flukes += bool(
            name_group(contrast_of(inside, order, view.labels, 40), view.labels, evidence, random)
        )
    share = 100 * flukes / runs
    table.row("Groups drawn at random that get a name", f"{flukes} of {runs:,}", share, "%")


def time_taken(table: Table, precision: str) -> None:
    """The command's second run, which finds the audit and the vocabulary in its cache."""
    with TemporaryDirectory() as scratch:
        folder, keys = Path(scratch), planted_keys("blur").tolist()
        planting.marked_images("blur").view.save(folder / "blur.npz")
        np.savez(folder / "images.npz", x=np.stack(list(pictures(keys))))
        job = {"kind": "analyze", "views": ["blur.npz"], "data": "images.npz"}
        command = [sys.executable, "-m", "conceptviews", "run", folder / "job.json"]
        for objects in (20, IMAGES):
            naming = {"name_features": True, "objects": objects, "precision": precision}
            (folder / "job.json").write_text(json.dumps(job | {"naming": naming}))
            home = {"CONCEPTVIEWS_HOME": str(folder / "home")}
            usage = run_measured([*command, "--out", CACHE / "report"], home)
    measured = f"{usage.cpu_seconds:.0f} CPU seconds, {usage.peak_bytes / 1e9:.1f} GB"
    what = f"Naming in {precision}, its rules and the report"
    table.row(what, measured, usage.seconds, " s")


def main() -> None:
    planted_marks(table := Table("Names"))
    if not quick():
        further_marks(table)
        classes_and_chance(table)
        time_taken(table, "float32")
        if torch.cpu.get_capabilities().get("avx512_bf16"):
            time_taken(table, "bfloat16")


if __name__ == "__main__":
    main()
