"""Two views, with the same objects in the same rows and the same classes in the same columns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conceptviews.auditing.diff.relatedness import unrelated_rows
from conceptviews.auditing.diff.results import ChangedObject
from conceptviews.auditing.slices.outcomes import Flags, Indices
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Notice, notice_of, some_of
from conceptviews_shared.views.view import UNLABELLED, View


@dataclass(frozen=True, eq=False)
class Pairing:
    """Both views follow the new one's order, and have the labels and metadata of either."""

    old: View
    new: View
    notices: list[Notice]

    @property
    def labelled(self) -> bool:
        return self.new.accuracy is not None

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
        """Wrong in both models, or without a label."""
        return self.changed & ~self.broken & ~self.fixed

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

    def backwards(self) -> "Pairing":
        """What this pairing fixes, that one breaks."""
        return Pairing(self.new, self.old, self.notices)


def pair_up(old: View, new: View) -> Pairing:
    """By name, and by position where a view has no names. Raises BadInput unless all match."""
    both, notices = f"{old.name} and {new.name}", list[Notice]()
    sizes = len(old.classes), len(new.classes)
    classes = _places("classes", (old.classes, new.classes), sizes, both, notices)
    rows = _places("objects", (old.objects, new.objects), (len(old), len(new)), both, notices)
    by_position = any(each.code == "objects_by_position" for each in notices)
    old = old if rows is None else old.take(rows)
    old = old if classes is None else _in_order(old, classes)
    common = {
        "classes": _names(new.classes) or old.classes,
        "objects": _names(new.objects) or old.objects,
    }
    old, new = old.replace(**common), new.replace(**common)
    known = {"labels": _labels(old, new, both), "columns": _columns(old, new, notices)}
    pairing = Pairing(old.replace(**known), new.replace(**known), notices)
    if by_position and unrelated_rows(old, new, pairing.labels):
        raise BadInput(
            f"{both} do not seem to be of the same objects: their rows are no more alike than "
            "shuffled ones. If they are the same, name the objects in both"
        )
    return pairing


def _names(names: Sequence[str] | None) -> Sequence[str] | None:
    """Counting from 0 is not naming."""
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
    message = f"The {what} are matched by position, since not both views name them."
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


def _in_order(view: View, classes: Indices) -> View:
    changes: dict[str, object] = {"classes": tuple(view.classes[at] for at in classes)}
    if view.weights is not None:
        changes |= {"weights": view.weights[classes], "bias": view.head.bias[classes]}
    if view.stored_logits is not None:
        changes["stored_logits"] = view.stored_logits[:, classes]
    if view.labels is not None:
        changes["labels"] = np.append(np.argsort(classes), UNLABELLED)[view.labels]
    return view.replace(**changes)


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


def _columns(old: View, new: View, notices: list[Notice]) -> dict[str, np.ndarray] | None:
    ours, theirs = old.columns or {}, new.columns or {}

    def differs(name: str) -> bool:
        a, b = ours[name], theirs[name]
        if {a.dtype.kind, b.dtype.kind} <= set("biuf"):
            return not np.allclose(a, b, equal_nan=True)
        return not np.array_equal(a.astype(str), b.astype(str))

    heading = "The views disagree on these metadata columns, and the old one's values are used"
    notices += notice_of("other_metadata", heading, (n for n in ours if n in theirs and differs(n)))
    return {**theirs, **ours} or None
