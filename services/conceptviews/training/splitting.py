"""Which examples a network learns from, and which are held out to measure it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.splits import SplitKind, split_folders, splits_among
from conceptviews_shared.records import Notice, Record, notice_of, some_of

MAX_CLASSES = 25_000
_TRAINING: tuple[SplitKind, ...] = ("train",)
# In order of preference.
_HELD_OUT: tuple[SplitKind, ...] = ("test", "val", "eval", "dev")

Places = NDArray[np.int64]
HeldOut = Literal["test data", "test folder", "seeded split"]


class Selection(Record):
    """Some of a data set's objects."""

    places: list[int]
    objects: list[str] | None
    labels: list[int]
    """Places in `Split.classes`."""


class Split(Record):
    classes: list[str]
    training: Selection
    test: Selection
    held_out: HeldOut
    notices: list[Notice]


@dataclass(frozen=True)
class Data:
    """What extraction has listed of a data set."""

    name: str
    objects: list[str] | None
    labels: list[int]
    classes: list[str]
    arrays: bool = False
    """Whether it is an `.npz` file, and not images."""
    numbered: bool = False
    empty_classes: Sequence[str] = ()
    notices: Sequence[Notice] = ()

    def labelled(self, kinds: tuple[SplitKind, ...] = ()) -> Places:
        """The objects that have a class, in the first of these kinds of split that has any."""
        places = np.flatnonzero(np.array(self.labels) >= 0)
        if not kinds:
            return places
        objects = self.objects
        splits = splits_among(split_folders(objects or ()))
        tops = (_top_folder(objects[place]) if objects else "" for place in places)
        found = np.array([splits.get(top, "") for top in tops], str)
        return next((places[found == kind] for kind in kinds if kind in found), places[:0])

    def class_names(self, places: Places) -> list[str]:
        return [self.classes[self.labels[place]] for place in places]

    def select(self, places: Places, classes: list[str]) -> Selection:
        """Those of `places` whose class is among `classes`."""
        label_of = {name: label for label, name in enumerate(classes)}
        names = dict(zip(places.tolist(), self.class_names(places), strict=True))
        kept = [place for place, name in names.items() if name in label_of]
        return Selection(
            places=kept,
            objects=self.objects and [self.objects[place] for place in kept],
            labels=[label_of[names[place]] for place in kept],
        )


def divide(data: Data, test: Data | None, holdout: float, seed: int) -> Split:
    """Hold out `test`, or else the data's own test folder, or else a share of each class."""
    training, own_test = data.labelled(_TRAINING), data.labelled(_HELD_OUT)
    if len(training):
        _check_own_split(data, training)
    else:
        training, own_test = data.labelled(), own_test[:0]
    classes = _learnable_classes(data, training)
    held_out: HeldOut
    if test:
        held_out, tested = "test data", test.labelled(_HELD_OUT)
        tested = tested if len(tested) else test.labelled()
    elif len(own_test):
        held_out, tested = "test folder", own_test
    else:
        held_out, tested = "seeded split", _runs(data, training, holdout, seed)
        training = np.setdiff1d(training, tested)
    source = test or data
    selection = source.select(tested, classes)
    if not selection.places:
        raise BadInput(
            f"{source.name}: none of its test examples is of a training class, such as "
            f"{classes[0]!r}"
            if test or len(tested)
            else f"{data.name}: each class has one example, so none can be held out"
        )
    notices = [each for each in data.notices if each.code in ("labels", "ignored_files")]
    notices += _doubtful_classes(data, classes)
    if unknown := sorted(set(source.class_names(tested)) - set(classes)):
        heading = "Test examples of classes with no training example are left out"
        notices += notice_of("unknown_classes", heading, map(repr, unknown))
    taught = data.select(training, classes)
    return Split(
        classes=classes, training=taught, test=selection, held_out=held_out, notices=notices
    )


def _top_folder(path: str) -> str:
    """A folder that holds images itself is a class, as "train" is beside "boat" and "car"."""
    top, *below = path.split("/")
    return top if len(below) > 1 else ""


def _check_own_split(data: Data, training: Places) -> None:
    """For images in a training folder. A view file's classes do not come from its paths."""
    if data.arrays:
        return
    folder, classes = (data.objects or [])[training[0]].partition("/")[0], data.classes
    if missing := sorted(set(classes) - set(data.class_names(training))):
        raise BadInput(
            f"{data.name}: a class folder in {folder!r} holds no image or is missing: "
            f"{some_of(map(repr, missing))}"
        )


def _doubtful_classes(data: Data, classes: list[str]) -> list[Notice]:
    messages = []
    counts = Counter(data.classes)
    if twins := [name for name in classes if counts[name] > 1]:
        messages.append(
            f"Classes that share a name are trained as one: {some_of(map(repr, twins))}."
        )
    if data.numbered and {"-1", "0"} <= set(classes):
        messages.append(
            "The label -1 is trained as a class. For it to mean no label, name the others in an "
            "array `classes`."
        )
    return [Notice(code="labels", message=message) for message in messages]


def _learnable_classes(data: Data, training: Places) -> list[str]:
    classes = sorted(set(data.class_names(training)))
    if empty := [name for name in data.empty_classes if name not in classes]:
        raise BadInput(f"{data.name}: a class folder holds no image: {some_of(map(repr, empty))}")
    if not classes:
        raise BadInput(
            f"{data.name}: training needs labels: a subfolder of images for each class, "
            "`y` beside `x`, or `labels` in a view file"
        )
    if len(classes) == 1:
        raise BadInput(f"{data.name}: it has one class, {classes[0]!r}, and training needs two")
    if len(classes) > MAX_CLASSES:
        raise BadInput(f"{data.name}: {len(classes):,} classes, and the limit is {MAX_CLASSES:,}")
    # So that output 2 of a network for the labels 0 to 10 means 2, and not 10.
    return sorted(classes, key=int) if all(map(str.isdecimal, classes)) else classes


def _runs(data: Data, places: Places, share: float, seed: int) -> Places:
    """From each class, a run of neighbouring examples that starts at a random one.

    Neighbours are often frames of one recording, and scattered picks would test on near-copies.
    """
    random = np.random.default_rng(seed)
    labels = np.array(data.labels)[places]
    ends = np.unique(labels, return_counts=True)[1].cumsum()
    runs = []
    for members in np.split(places[np.argsort(labels, kind="stable")], ends[:-1]):
        length = min(len(members) - 1, max(1, round(share * len(members))))
        runs.append(np.roll(members, random.integers(len(members)))[:length])
    return np.sort(np.concatenate(runs))
