"""Matching the rows and classes of two views, and telling which rows were broken or fixed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from conceptviews.auditing.diff.results import ChangedObject
from conceptviews.auditing.slices.whitening import class_means, unit_rows
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Notice, notice_of, some_of
from conceptviews_shared.stats.arrays import Flags, Floats, Indices, codes_of
from conceptviews_shared.stats.units import Units, independent_units, is_named_like_id
from conceptviews_shared.views.view import UNLABELLED, View

_COMPARED_ROWS, _FEWEST_ROWS = 1000, 300
_SHUFFLES = 20
_STANDARD_ERRORS = 4
_CLEAR_LOSS = 3
"""In standard errors."""


@dataclass(frozen=True, eq=False)
class Pairing:
    """Both views follow the new one's order, and have the labels, groups and metadata of either."""

    old: View
    new: View
    notices: list[Notice]
    texts: Sequence[str] | None = None

    @cached_property
    def labelled_rows(self) -> Indices:
        return np.flatnonzero(self.labels != UNLABELLED)

    @property
    def labelled(self) -> bool:
        return len(self.labelled_rows) > 0

    @cached_property
    def labels(self) -> Indices:
        return np.full(len(self.new), UNLABELLED) if self.new.labels is None else self.new.labels

    @cached_property
    def changed(self) -> Flags:
        return self.old.predictions != self.new.predictions

    @cached_property
    def fixed(self) -> Flags:
        return self.changed & (self.new.predictions == self.labels)

    @cached_property
    def broken(self) -> Flags:
        return self.changed & (self.old.predictions == self.labels)

    @cached_property
    def otherwise_changed(self) -> Flags:
        """The changed rows that are wrong in both models, or have no label."""
        return self.changed & ~self.broken & ~self.fixed

    @cached_property
    def losses(self) -> Indices:
        """1 for a broken row, -1 for a fixed one, and 0 for the others."""
        return self.broken.astype(np.int64) - self.fixed

    @cached_property
    def units(self) -> Units:
        """The given groups, or else a column in which changes or errors cluster, or duplicates."""
        view = self.new if self.new.neurons else self.old
        if not self.labelled:
            return independent_units(view, self.changed, self.texts)
        # Changes are far fewer than errors, and among few patients their clustering goes unseen.
        units = independent_units(view, self.old.predictions != self.labels, self.texts)
        if units.is_id:
            return units
        units = independent_units(view, self.losses, self.texts)
        if units.kind == "column" and not is_named_like_id(units.name or ""):
            # A drop in several of many shops clusters too, and must not excuse itself in this way.
            # If the models are equally good, the fixed rows cluster just as the broken ones do.
            # Those in the shops that clearly lost do not count, as perhaps no other has changed.
            lost, changed = (np.bincount(units.ids, each) for each in (self.losses, self.losses**2))
            counted = (lost <= _CLEAR_LOSS * np.sqrt(changed))[units.ids]
            usual = self.fixed[counted].sum() / max(1, counted.sum())
            return independent_units(view, -np.where(counted, self.fixed, usual), self.texts)
        return units

    @cached_property
    def confidences(self) -> list[Floats | None]:
        """The log-probability of each prediction of the old model and of the new, where known."""
        return [_confidence(view) for view in (self.old, self.new)]

    def surest_first(self, rows: Indices) -> Indices:
        """The rows in the order of the lower of the two models' confidences."""
        known = [each[rows] for each in self.confidences if each is not None]
        return rows[np.argsort(-np.min(known, axis=0), kind="stable")] if known else rows

    def answers(self, rows: Iterable[int]) -> list[ChangedObject]:
        names = self.new.classes
        return [
            ChangedObject(
                row=row,
                label=None if self.labels[row] == UNLABELLED else names[self.labels[row]],
                old=names[self.old.predictions[row]],
                new=names[self.new.predictions[row]],
            )
            for row in rows
        ]


def _confidence(view: View) -> Floats | None:
    if not view.has_probabilities:
        return None
    confidences = np.empty(len(view))
    for block in view.blocks():
        logs = log_softmax(view.logits_of(block).astype(float), axis=1)
        confidences[block] = logs[np.arange(len(logs)), view.predictions[block]]
    return confidences


def pair_up(old: View, new: View, texts: Sequence[str] | None = None) -> Pairing:
    """Match the views by name, or by position where one has no names. `texts` are the new view's.

    Raises:
        BadInput: unless all rows, classes and labels match.
    """
    for view in (old, new):
        view.require_one_label("diff")
    both, notices = f"{old.name} and {new.name}", list[Notice]()
    if (old.threshold is None) != (new.threshold is None) and old.has_scores and new.has_scores:
        view = new if old.threshold is None else old
        message = f"Only {view.name} has a decision threshold ({view.threshold:g})."
        notices.append(Notice(code="one_threshold", message=message))
    # Every copy of a view would otherwise compute its predictions again.
    old, new = (view.replace(stored_predictions=view.predictions) for view in (old, new))
    old, new = _with_classes_of(new, old), _with_classes_of(old, new)
    sizes = len(old.classes), len(new.classes)
    classes = _places("classes", (old.classes, new.classes), sizes, both, notices)
    rows = _places("objects", (old.objects, new.objects), (len(old), len(new)), both, notices)
    by_position = any(each.code == "objects_by_position" for each in notices)
    old = old if rows is None else old.take(rows)
    old = old if classes is None else old.reorder_classes(classes)
    grouped = new if old.groups is None else old
    common = {
        "classes": _names(new.classes) or old.classes,
        "objects": _names(new.objects) or old.objects,
        "groups": grouped.groups,
        "group_name": grouped.group_name,
    }
    old, new = old.replace(**common), new.replace(**common)
    known = {
        "labels": _labels(old, new, both),
        "columns": _columns(old, new, by_position, both, notices),
    }
    if texts is None and (read := old.texts if new.texts is None else new.texts) is not None:
        texts = list(read)
    pairing = Pairing(old.replace(**known), new.replace(**known), notices, texts)
    if by_position and _are_unrelated(old, new, pairing.labels):
        raise BadInput(
            f"{both} do not seem to be of the same objects: their rows are no more alike than "
            "shuffled ones. If they are the same, name the objects in both"
        )
    return pairing


def _with_classes_of(other: View, view: View) -> View:
    """The view with the other's classes too, if it knows only those that occur in its answers."""
    known = set(view.classes)
    missing = [name for name in other.classes if name not in known]
    if view.has_scores or len(missing) == len(other.classes):
        return view
    return view.replace(classes=(*view.classes, *missing))


def _names(names: Sequence[str] | None) -> Sequence[str] | None:
    """The names, unless they only count from 0."""
    return names if names and any(name != str(at) for at, name in enumerate(names)) else None


def _places(
    what: str,
    given: tuple[Sequence[str] | None, Sequence[str] | None],
    sizes: tuple[int, int],
    both: str,
    notices: list[Notice],
) -> Indices | None:
    """Where the old view has each of the new one's, or None if that is the same place."""
    old, new = given
    if old and old == new:
        return None
    if old and new and (Counter(old) == Counter(new) or (_names(old) and _names(new))):
        return _places_by_name(what, old, new, both)
    if sizes[0] != sizes[1]:
        raise BadInput(
            f"{both} are not of the same {what}: one has {sizes[0]:,}, and the other {sizes[1]:,}"
        )
    lack = "no names in common" if old or new else "no names"
    message = f"The {what} have {lack}, so they are matched by their order."
    notices.append(Notice(code=f"{what}_by_position", message=message))
    return None


def _places_by_name(what: str, old: Sequence[str], new: Sequence[str], both: str) -> Indices:
    ours, theirs = Counter(old), Counter(new)
    if ours != theirs:
        alone = {"old": ours - theirs, "new": theirs - ours}
        causes = (f"only the {who} one has {some_of(n, 3)}" for who, n in alone.items() if n)
        raise BadInput(f"{both} are not of the same {what}: {'; '.join(causes)}")
    if repeated := [name for name, count in ours.items() if count > 1]:
        raise BadInput(
            f"{both} have their {what} in different orders, and cannot be matched since these "
            f"names repeat: {some_of(repeated, 3)}"
        )
    places = {name: at for at, name in enumerate(old)}
    return np.array([places[name] for name in new])


def _labels(old: View, new: View, both: str) -> Indices | None:
    if old.labels is None or new.labels is None:
        return new.labels if old.labels is None else old.labels
    labelled = np.minimum(old.labels, new.labels) != UNLABELLED
    if len(rows := np.flatnonzero(labelled & (old.labels != new.labels))):
        first, names = rows[0], new.classes
        raise BadInput(
            f"{both} disagree on {len(rows):,} of the labels, so they may not be of the same "
            f"objects: {new.objects[first] if new.objects else f'row {first}'} is "
            f"{names[old.labels[first]]} in one and {names[new.labels[first]]} in the other. If "
            "the order differs, name the objects in both. If labels were corrected, give both "
            "the same, as `--labels` does"
        )
    return np.maximum(old.labels, new.labels)


def _columns(
    old: View, new: View, by_position: bool, both: str, notices: list[Notice]
) -> dict[str, np.ndarray] | None:
    """The metadata of either view. Rows matched `by_position` must not seem to be reordered."""
    ours, theirs = old.columns or {}, new.columns or {}
    shared = [name for name in ours if name in theirs]
    differing = [name for name in shared if _differ(ours[name], theirs[name])]
    moved = [name for name in differing if by_position and _same_values(ours[name], theirs[name])]
    if len(moved) > max(1, len(shared) / 2):
        raise BadInput(
            f"{both} seem to have their rows in different orders, since the columns "
            f"{some_of(moved, 3)} hold the same values in other places. Name the rows in both, as "
            "--object-column 1 does for the index that pandas writes to CSV"
        )
    heading = "The views disagree on these metadata columns, and the old one's values are used"
    notices += notice_of("other_metadata", heading, differing)
    return {**theirs, **ours} or None


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    if {first.dtype.kind, second.dtype.kind} <= set("biuf"):
        return not np.allclose(first, second, equal_nan=True)
    return not np.array_equal(first.astype(str), second.astype(str))


def _same_values(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two columns differ in their order at most."""
    return not _differ(first[codes_of(first).argsort()], second[codes_of(second).argsort()])


def _are_unrelated(old: View, new: View, labels: Indices) -> bool:
    """Whether the rows are no more alike than they would be if shuffled within each class.

    Two test sets that are sorted by class may have the same labels in every row. But any two models
    agree somewhat on which rows of a class are alike (Mantel's test). False if it cannot tell.
    """
    random = np.random.default_rng(0)
    rows = np.sort(np.lexsort([random.random(len(labels)), labels])[:_COMPARED_ROWS])
    classes, codes = np.unique(labels[rows], return_inverse=True)
    if len(rows) - len(classes) < _FEWEST_ROWS or not (old.neurons and new.neurons):
        return False
    by_class = np.argsort(codes, kind="stable")
    ours, theirs = (_cosines(view.take(rows).activations, codes) for view in (old, new))
    ours = ours[np.ix_(by_class, by_class)]

    def likeness(order: Indices) -> float:
        return float(np.vdot(ours, theirs[order][:, order]))

    shuffled = [likeness(np.lexsort([random.random(len(codes)), codes])) for _ in range(_SHUFFLES)]
    reach = np.mean(shuffled) + _STANDARD_ERRORS * np.std(shuffled)
    return bool(np.ptp(shuffled) > 1e-6 and likeness(by_class) < reach)


def _cosines(activations: Floats, codes: Indices) -> Floats:
    rows = activations.astype(np.float64)
    rows -= class_means(rows, codes, codes.max() + 1)[codes]
    varying = rows.std(axis=0) > 1e-5 * np.abs(activations).max(axis=0)
    units = unit_rows(unit_rows(rows[:, varying].T).T)
    return units @ units.T
