"""Which of the model's classes each of the data's classes is. No accuracy beats a wrong one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, PlainSerializer, PlainValidator

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.cells import LABEL_SEPARATOR, split_labels
from conceptviews_shared.files.npz import NUMERIC, as_texts
from conceptviews_shared.records import Notice, Record, notice_of, some_of
from conceptviews_shared.views.base import UNLABELLED, AnyView, BaseView
from conceptviews_shared.views.class_names import loosely

_LEFT_UNLABELLED = "Left unlabelled, as the model has"
# NumPy pads every name in an array to the longest.
_ClassName = Annotated[str, AfterValidator(lambda name: name[:500])]
_Numbers = Annotated[np.ndarray, PlainValidator(np.array), PlainSerializer(np.ndarray.tolist)]


class OutputNames(Record):
    names: list[_ClassName]
    ids: list[_ClassName] | None = None


@dataclass(frozen=True)
class LabelledObjects:
    classes: Sequence[str]
    """Sorted as text, which is Keras's order, unless an `.npz` file lists them."""
    labels: _Numbers
    """Each object's place in `classes`, or UNLABELLED."""
    numbered: bool = False
    """Whether the classes came as integers, which count the model's outputs if they can."""

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """From a number or a text for each object. The empty text is no label."""
        distinct, places = np.unique(values, return_inverse=True)
        classes = sorted(set(names := distinct.astype(str).tolist()) - {""})
        known = {name: place for place, name in enumerate(classes)}
        labels = np.array([known.get(name, UNLABELLED) for name in names], np.int64)[places]
        return cls(classes, labels, values.dtype.kind == "i")

    @classmethod
    def unlabelled(cls, count: int) -> Self:
        return cls([], np.full(count, UNLABELLED))

    @property
    def has_several(self) -> bool:
        """Whether the classes are sets from `label_sets`, of which some hold several labels."""
        return any(c.endswith(LABEL_SEPARATOR) and len(split_labels(c)) > 1 for c in self.classes)

    @property
    def has_empty_set(self) -> np.ndarray:
        """For each object, whether its labels are written out as none."""
        empty = [name == LABEL_SEPARATOR for name in self.classes]
        return (self.through(empty) == 1) & self._are_sets

    @property
    def _are_sets(self) -> bool:
        """A table's titles may stand among the classes too, and a semicolon may be a class."""
        if not any(name.endswith(LABEL_SEPARATOR) for name in self.classes):
            return False
        return are_label_sets(self.classes[at] for at in np.unique(self.labels) if at >= 0)

    def as_classes(self) -> "LabelledObjects":
        """For a model that chooses one class. An empty set of labels becomes no label."""
        if not self._are_sets:
            return self
        alone = [name.removesuffix(LABEL_SEPARATOR) for name in self.classes]
        titles = [name for name in self.classes if not name.endswith(LABEL_SEPARATOR)]
        classes = titles + sorted({*alone} - {"", *titles})
        places = {name: place for place, name in enumerate(classes)}
        return LabelledObjects(classes, self.through([places.get(n, UNLABELLED) for n in alone]))

    def through(self, outputs: Sequence[int]) -> np.ndarray:
        """Each object's output of the model, given each class's."""
        return np.array([*outputs, UNLABELLED], np.int64)[self.labels]


class Matched(NamedTuple):
    """Each object's label as one of the model's outputs, the outputs' names, and how they match."""

    labels: np.ndarray | None
    classes: tuple[str, ...]
    method: Any = "none"
    explanation: str = "The data has no labels."
    notices: Sequence[Notice] = ()


class _Reading(NamedTuple):
    method: str
    explanation: str
    outputs: tuple[int, ...]


def match_labels(data: LabelledObjects, known: OutputNames | None, view: BaseView) -> Matched:
    """`known` names the outputs of the model whose predictions `view` holds."""
    names = tuple(known.names if known else map(str, range(len(view.classes))))
    if view.multilabel:
        return _match_several(data, names, view)
    if data.has_several:
        raise BadInput(
            f"{view.name}: some rows have several labels, but the model chooses one class. "
            "Keep the rows with one label, or give a multi-label model"
        )
    data = data.as_classes()
    if known and data.classes and (matched := _by_name(data, known)):
        # Classes may be named by numbers in another order than their own, as sorted folders are.
        if data.numbered and (readings := _readings(data, len(names))):
            method, explanation, outputs = readings[0]
            if _fits_better(counted := data.through(outputs), matched.labels, view):
                return Matched(counted, names, method, explanation)
        return matched
    # A lone folder that is not one of the model's classes only wraps the images.
    if len(data.classes) < (1 if data.numbered else 2):
        return Matched(None, names)
    readings = _readings(data, len(names))
    # An order is taken on faith only where convention leaves one and no name speaks against it.
    conventional = len(data.classes) == len(names) or data.numbered
    on_faith = len(readings) == 1 and conventional and (not known or _numbers(data))
    if not (reading := readings[0] if on_faith else _clear_fit(readings, data, view.predictions)):
        return _unmatched(data, names, readings)
    if not known and sorted(reading.outputs) == list(range(len(names))):
        names = tuple(data.classes[place] for place in np.argsort(reading.outputs))
    return Matched(data.through(reading.outputs), names, reading.method, reading.explanation)


def with_labels(
    view: AnyView, labelled: LabelledObjects, names: tuple[str, ...] | None = None
) -> tuple[AnyView, list[Notice]]:
    """Label a view. Its classes go by `names`, or by its own unless those merely number them."""
    if view.classes != tuple(map(str, range(len(view.classes)))):
        names = view.classes
    matched = match_labels(labelled, OutputNames(names=list(names)) if names else None, view)
    notices = list(matched.notices)
    if matched.method not in ("name", "none"):
        notices = [Notice(code="labels", message=matched.explanation)]
    return view.replace(labels=matched.labels, classes=matched.classes), notices


def _match_several(data: LabelledObjects, names: tuple[str, ...], view: BaseView) -> Matched:
    """For a multi-label model, each of the data's classes is a set of labels, as in "joy;love"."""
    if not data.classes:
        return Matched(None, names)
    sets = [[each] if each in names else split_labels(each) for each in data.classes]
    held = list(dict.fromkeys(label for each in sets for label in each))

    def rows(places: dict[str, list[int]]) -> np.ndarray:
        of_sets = np.zeros((len(sets) + 1, len(names)), np.int64)
        for row, labels in enumerate(sets):
            of_sets[row, [at for label in labels for at in places[label]]] = 1
        of_sets[UNLABELLED] = UNLABELLED
        return of_sets[data.labels]

    places, method = dict(zip(held, _places(held, names), strict=True)), "name"
    counted = {each: [int(each)] for each in held if each.isdecimal() and int(each) < len(names)}
    if len(counted) == len(held) and (
        not all(places.values()) or _fits_better(rows(counted), rows(places), view)
    ):
        places, method = counted, "index"
    elif not any(places.values()) and len(held) == len(names) and _are_numbered(names):
        alone = list(dict.fromkeys(each[0] for each in sets if len(each) == 1))
        names, method = tuple(alone if len(alone) == len(held) else sorted(held)), "sorted order"
        places = {each: [at] for at, each in enumerate(names)}
    elif 2 * sum(map(bool, places.values())) < min(len(held), len(names)):
        return _unmatched(LabelledObjects(held, data.labels), names, [])
    heading = "Left out, as the model has no such label"
    notices = notice_of("labels", heading, (each for each in held if not places[each]))
    explanation = f"The data's labels matched the model's by {method}."
    return Matched(rows(places), names, method, explanation, notices)


def _are_numbered(names: Sequence[str]) -> bool:
    return all(name in (str(at), f"LABEL_{at}") for at, name in enumerate(names))


def _by_name(data: LabelledObjects, known: OutputNames) -> Matched | None:
    by_name, by_id = _places(data.classes, known.names), _places(data.classes, known.ids or [])
    use_ids = sum(map(bool, by_id)) > sum(map(bool, by_name))
    places = by_id if use_ids else by_name
    found = sum(map(bool, places))
    # Numbers that merely overlap the model's own numeric names are no match.
    if 2 * found < min(len(places), len(known.names)) or (found < len(places) and _numbers(data)):
        return None
    labels = data.through([each[0] if len(each) == 1 else UNLABELLED for each in places])
    fits = dict(zip(data.classes, map(len, places), strict=True))
    absent, ambiguous = [c for c in fits if not fits[c]], [c for c in fits if fits[c] > 1]
    notices = notice_of("labels", f"{_LEFT_UNLABELLED} no such class", absent)
    notices += notice_of("labels", f"{_LEFT_UNLABELLED} several classes of that name", ambiguous)
    method, count = "id" if use_ids else "name", sum(len(each) == 1 for each in places)
    explanation = (
        f"{count:,} of the data's {len(places):,} classes matched the model's by {method}."
    )
    # Users' knowledge tables call the classes what their data calls them.
    classes = known.ids if use_ids and known.ids else known.names
    return Matched(labels if count else None, tuple(classes), method, explanation, notices)


def _places(classes: Sequence[str], names: Sequence[str]) -> list[list[int]]:
    """Where each class is among `names`: as it is spelled, or else in any case and spacing."""
    if list(classes) == list(names):  # Then even two classes with one name are told apart.
        return [[place] for place in range(len(names))]
    exact, plain = defaultdict(list), defaultdict(list)
    for place, name in enumerate(names):
        exact[name].append(place)
        plain[loosely(name)].append(place)
    return [exact[name] or plain[loosely(name)] for name in classes]


def _numbers(data: LabelledObjects) -> list[int] | None:
    """The number in each class's name, if they differ in nothing else: 1, 2, 10 or c1, c2, c10."""
    parts = [re.fullmatch(r"(\D*?)(-?\d{1,18})", name) for name in data.classes]
    if not all(parts) or len({part[1] for part in parts if part}) != 1:
        return None
    return [int(part[2]) if not part[1] else abs(int(part[2])) for part in parts if part]


def _readings(data: LabelledObjects, outputs: int) -> list[_Reading]:
    """Every distinct way in which the classes could stand for the outputs, short of names."""
    readings = []
    numbers = _numbers(data)
    if numbers and all(UNLABELLED * data.numbered <= number < outputs for number in numbers):
        explanation = "Each class's number is the model's output, counted from 0."
        if data.numbered and not (min(numbers) == UNLABELLED and len(numbers) == outputs):
            return [_Reading("index", explanation, tuple(numbers))]
        readings.append(_Reading("index", explanation, tuple(numbers)))
    if len(data.classes) == outputs:
        if not data.numbered:
            is_sorted = list(data.classes) == sorted(data.classes)
            order = "sorted as text, as Keras sorts," if is_sorted else "as the data lists them"
            explanation = f"The classes {order} are the model's outputs."
            readings.append(_Reading("sorted order", explanation, tuple(range(outputs))))
        if numbers:
            ranks = tuple(np.argsort(np.argsort(numbers)).tolist())
            span = f"{min(numbers)} to {max(numbers)}"
            explanation = f"The classes {span}, in numeric order, are the model's outputs."
            readings.append(_Reading("numeric order", explanation, ranks))
    elif numbers and all(1 <= number <= outputs for number in numbers):
        explanation = "Each class's number is the model's output, counted from 1."
        readings.append(_Reading("index", explanation, tuple(number - 1 for number in numbers)))
    return list({reading.outputs: reading for reading in reversed(readings)}.values())


def _clear_fit(
    readings: list[_Reading], data: LabelledObjects, predictions: np.ndarray
) -> _Reading | None:
    """The reading that is right for a third of the objects, and clearly beats its rivals."""
    if not readings:
        return None
    labels = [data.through(reading.outputs) for reading in readings]
    best = int(np.argmax([np.sum(each == predictions) for each in labels]))
    right = labels[best] == predictions
    # Another object's label stands for chance.
    shuffled = np.random.default_rng(0).permutation(labels[best])
    for rival in [shuffled, *labels[:best], *labels[best + 1 :]]:
        if not _clearly_wins(right, rival == predictions):
            return None
    return readings[best] if right.mean() >= 1 / 3 else None


def _fits_better(labels: np.ndarray, rival: Any, view: BaseView) -> bool:
    """Whether the view's predictions, if it has any yet, clearly favour `labels`."""
    if not view.has_scores and view.stored_predictions is None:
        return False
    hits = ((each == view.predictions).reshape(len(view), -1).sum(1) for each in (labels, rival))
    return _clearly_wins(*hits)


def _clearly_wins(hits: np.ndarray, rival: np.ndarray) -> bool:
    """A sign test over the objects, at two standard deviations."""
    wins, losses = int(np.sum(hits > rival)), int(np.sum(hits < rival))
    return bool(wins - losses >= max(1, 2 * np.sqrt(wins + losses)))


def _unmatched(data: LabelledObjects, names: tuple[str, ...], readings: list[_Reading]) -> Matched:
    cause = (
        "no order of them clearly fits the model's predictions"
        if readings
        else f"they are {len(data.classes):,}, and the model has {len(names):,} outputs"
    )
    explanation = (
        f"No accuracy is given. The data's classes ({some_of(data.classes)}) match none of the "
        f"model's by name, and {cause}. Name the model's outputs in order with --classes FILE, "
        "or as 'classes' in a view file."
    )
    return Matched(None, names, "none", explanation, [Notice(code="labels", message=explanation)])


def as_labels(labels: np.ndarray, objects: int, what: str) -> np.ndarray:
    """One integer or one text an object, from those, a column of them or rows of 0 and 1."""
    if labels.shape[:1] != (objects,) or labels.ndim > 2 or not labels.size:
        raise BadInput(f"{what} has shape {labels.shape}, but there are {objects:,} objects")
    if labels.dtype.kind in "SU" and labels.size == objects:
        return np.array(as_texts(labels))
    if labels.dtype.kind not in NUMERIC:
        raise BadInput(f"{what} must hold one class number or name an object")
    if labels.size > objects:
        if np.allclose(labels.sum(axis=1), 1, atol=1e-2):
            return labels.argmax(axis=1)
        if not np.isin(labels, (0, 1)).all():
            raise BadInput(f"{what}: its rows are not one-hot, one class an object")
        return label_sets([np.flatnonzero(row) for row in labels])
    labels = labels.ravel()
    if labels.dtype.kind != "f":
        return labels.astype(np.int64)
    missing = np.isnan(labels)
    if not (np.isfinite(known := labels[~missing]) & (known == known.round())).all():
        raise BadInput(f"{what} holds fractions, which are no classes: regression is not supported")
    numbers = np.where(missing, UNLABELLED, labels).astype(np.int64)
    # Beside missing cells, -1 is a class.
    is_class = missing.any() and UNLABELLED in known
    return np.where(missing, "", numbers.astype(str)) if is_class else numbers


def label_sets(rows: Iterable[Iterable[object]]) -> np.ndarray:
    """One text for each object's several labels, which `match_labels` reads: "joy;love;"."""
    return np.array([LABEL_SEPARATOR.join(map(str, row)) + LABEL_SEPARATOR for row in rows])


def are_label_sets(cells: Iterable[str]) -> bool:
    """Whether these texts come from `label_sets`. Empty ones are unknown, and do not count."""
    held = set(cells) - {""}
    return bool(held) and all(cell.endswith(LABEL_SEPARATOR) for cell in held)
