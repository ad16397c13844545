"""The many-valued conceptual view (Definition 1 of Hirth and Hanika)."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import warned
from conceptviews_shared.views.mapped import release_pages, take_rows
from conceptviews_shared.views.metadata import group_codes
from conceptviews_shared.views.scores import check_threshold

if TYPE_CHECKING:
    import pandas as pd

UNLABELLED = -1
BLOCK_CELLS = 2**22
_BY_OBJECT = ("activations", "stored_logits", "stored_predictions", "labels", "groups")


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    """Cut `rows` into runs of a few million cells, so that temporaries stay small.

    What one run has read of a mapped view leaves memory before the next.
    """
    step = max(1, BLOCK_CELLS // max(1, width))
    for start in range(0, rows, step):
        if start:
            release_pages()
        yield slice(start, min(start + step, rows))


def neuron_names(count: int) -> tuple[str, ...]:
    return tuple(f"n{neuron}" for neuron in range(count))


def given_features(view: "View") -> tuple[str, ...] | None:
    """The features' names, unless they are only numbered."""
    return None if view.features == neuron_names(view.neurons) else view.features


class LinearHead(NamedTuple):
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]


@dataclass(frozen=True, eq=False, init=False, repr=False)
class View:
    """What a classifier computes for each object, and how it decides from that.

    Give a head, `logits`, `probabilities` or only the `predictions`. An analysis that needs more
    than the view has is left out.

    Args:
        activations: objects × features. A DataFrame also names the features.
        weights: classes × features: the class view. One row is a sigmoid over two classes.
        bias: One value a class. Zero unless given.
        logits: objects × classes, or one log-odds an object. Ignored where there is a head.
        probabilities: objects × classes, or the positive class's alone. With a `threshold`, that
            column may be a score on any scale.
        predictions: The model's answers, given as the labels are. They win over any scores.
        threshold: With two classes, the probability from which the second is predicted.
        labels: Each object's true class, by number (-1 for none), by name, or one-hot.
        groups: A value for each object, or the name of a metadata column. Objects with the same
            value, such as a patient's images, are not independent.
        classes: The classes' names, in the order of the outputs.
        objects: The objects' names, such as the paths of images.
        features: The features' names. `n0`, `n1` and so on unless given.
        metadata: A DataFrame, or a dict of columns, with a row for each object.
        name: What reports call the model.

    >>> view = View([[2, 0], [0, 1]], [[1, 0], [0, 1]], labels=[0, 0], classes=["cat", "dog"])
    >>> view.predictions.tolist(), view.accuracy
    ([0, 1], 0.5)
    """

    activations: NDArray[np.float32]
    """It has no columns where the view has no features."""
    classes: tuple[str, ...]
    features: tuple[str, ...]
    weights: NDArray[np.float32] | None = None
    bias: NDArray[np.float32] | None = None
    stored_logits: NDArray[np.float32] | None = None
    stored_predictions: NDArray[np.int64] | None = None
    threshold: float | None = None
    raw_scores: bool = False
    """Whether the logits are only scores, centred on the threshold, and give no probabilities."""
    labels: NDArray[np.int64] | None = None
    groups: NDArray[np.int64] | None = None
    """A number for each object's group."""
    group_name: str = "group"
    objects: tuple[str, ...] | None = None
    columns: Mapping[str, np.ndarray] | None = None
    """The metadata, by column. Text is an array of objects. A missing cell is NaN, NaT or ""."""
    name: str = "view"

    def __init__(
        self,
        activations: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        bias: ArrayLike | None = None,
        *,
        logits: ArrayLike | None = None,
        probabilities: ArrayLike | None = None,
        predictions: ArrayLike | None = None,
        threshold: float | None = None,
        labels: ArrayLike | None = None,
        groups: ArrayLike | str | None = None,
        classes: Iterable[object] | None = None,
        objects: Iterable[object] | None = None,
        features: Iterable[object] | None = None,
        metadata: "pd.DataFrame | Mapping[str, ArrayLike] | None" = None,
        name: str | None = None,
    ) -> None:
        from conceptviews_shared.views.building import view_of_values

        given = {
            "activations": activations, "weights": weights, "bias": bias, "logits": logits,
            "probabilities": probabilities, "predictions": predictions, "threshold": threshold,
            "labels": labels, "groups": groups, "classes": classes, "objects": objects,
            "features": features, "metadata": metadata,
        }  # fmt: skip
        vars(self).update(vars(warned(*view_of_values(given, name or "view"))))

    @classmethod
    def unchecked(cls, activations: np.ndarray, **known: Any) -> Self:
        """For our own code: fields that already have the right types and shapes."""
        vars(view := object.__new__(cls)).update(known, activations=activations)
        if "features" not in known:
            vars(view)["features"] = neuron_names(activations.shape[1])
        return view

    def replace(self, **changes: Any) -> Self:
        """A view that shares all but the given fields, which are not checked.

        With other weights or scores, it makes its predictions anew.
        """
        deciding = {"stored_logits"} if self.weights is None else {"activations", "weights", "bias"}
        if any(changes.get(key) is not None for key in {*deciding, "weights"}):
            changes.setdefault("stored_predictions", None)
        return self.unchecked(**{f.name: getattr(self, f.name) for f in fields(self)} | changes)

    def take(self, rows: ArrayLike) -> Self:
        """The view of some objects, given as row numbers or as a mask."""
        at = np.arange(len(self))[np.asarray(rows) if np.size(rows) else slice(0)]
        arrays = {key: getattr(self, key) for key in _BY_OBJECT}
        return self.replace(
            **{key: take_rows(array, at) for key, array in arrays.items() if array is not None},
            objects=self.objects and tuple(self.objects[row] for row in at),
            columns=self.columns and {key: column[at] for key, column in self.columns.items()},
        )

    def reorder_classes(self, order: NDArray[np.integer]) -> Self:
        """The same view, with the class `order[i]` in place i."""
        places = np.append(np.argsort(order), UNLABELLED)
        changes: dict[str, Any] = {"classes": tuple(self.classes[at] for at in order)}
        if self.weights is not None:
            changes |= {"weights": self.weights[order], "bias": self.head.bias[order]}
        if self.stored_logits is not None:
            changes["stored_logits"] = self.stored_logits[:, order]
        if self.labels is not None:
            changes["labels"] = places[self.labels]
        if self.threshold is not None and order[0] and not self.raw_scores:
            changes["threshold"] = 1 - self.threshold
        return self.replace(**changes, stored_predictions=places[self.predictions])

    def with_threshold(self, threshold: float | None) -> Self:
        """The same view, predicting the second class from this probability on, unless None."""
        if threshold is None or threshold == self.threshold:
            return self
        if not self.has_probabilities:
            raise BadInput(f"{self.name}: a new threshold needs probabilities, and it has none")
        check_threshold(threshold, len(self.classes), self.name)
        return self.replace(threshold=float(threshold), stored_predictions=None)

    def with_groups(self, groups: ArrayLike | str | None) -> Self:
        """The same view, with groups as the constructor takes them. None is no change."""
        if groups is None:
            return self
        codes, name = group_codes(groups, self.columns, len(self), self.name)
        return self.replace(groups=codes, group_name=name)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "View":
        """Read a view file: an `.npz` of the arguments above, from `save` or from `np.savez`.

        Activations of more than 512 MB are read-only, and stay in a temporary file.
        """
        from conceptviews_shared.views.reading import load_view

        return warned(*load_view(Path(path)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the file that `load` and `--view` read. A view with no name takes the file's."""
        from conceptviews_shared.views.view_file import write_view

        named = self.replace(name=Path(path).stem) if self.name == View.name else self
        with TemporaryDirectory(prefix=".", dir=Path(path).parent) as beside:
            write_view(named, draft := Path(beside, "draft"))
            draft.replace(path)

    def __len__(self) -> int:
        return len(self.activations)

    @property
    def neurons(self) -> int:
        """The number of features."""
        return self.activations.shape[1]

    @property
    def has_scores(self) -> bool:
        """Whether there are logits, and not only predictions."""
        return self.weights is not None or self.stored_logits is not None

    @property
    def has_probabilities(self) -> bool:
        """Whether the softmax of the logits is the model's own probability."""
        return self.has_scores and not self.raw_scores

    @property
    def head(self) -> LinearHead:
        """The weights and the bias, for what cannot do without them."""
        if self.weights is None or self.bias is None:
            raise BadInput(f"{self.name}: this needs a head, and the view has no `weights`")
        return LinearHead(self.weights, self.bias)

    @cached_property
    def metadata(self) -> "pd.DataFrame | None":
        """A row for each object."""
        import pandas as pd

        return pd.DataFrame(dict(self.columns)) if self.columns else None

    def blocks(self) -> Iterator[slice]:
        """Runs of objects whose activations and logits take little memory."""
        return row_blocks(len(self), max(self.neurons, len(self.classes)))

    def times(self, matrix: np.ndarray) -> np.ndarray:
        """activations @ matrix, for a view of any size."""
        return np.concatenate([self.activations[block] @ matrix for block in self.blocks()])

    def logits_of(self, objects: slice | NDArray[np.integer]) -> NDArray[np.float32]:
        """A new array of those objects × classes."""
        if self.stored_logits is not None:
            return take_rows(self.stored_logits, objects).copy()
        if not self.has_scores:
            raise BadInput(f"{self.name}: this needs scores, and the view has only predictions")
        return take_rows(self.activations, objects) @ self.head.weights.T + self.head.bias

    @property
    def logits(self) -> NDArray[np.float32]:
        """objects × classes."""
        return np.concatenate([self.logits_of(block) for block in self.blocks()])

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """objects × classes."""
        from scipy.special import softmax

        if self.raw_scores:
            raise BadInput(f"{self.name}: its scores are no probabilities")
        return softmax(self.logits.astype(np.float64), axis=1)

    @property
    def cutoff(self) -> float:
        """How far the second logit must lie above the first: the threshold as log-odds."""
        if self.threshold is None or self.raw_scores:
            return 0.0
        return float(np.log(self.threshold) - np.log1p(-self.threshold))

    def decide(self, logits: np.ndarray) -> NDArray[np.int64]:
        """The class that the model predicts from each row of logits, given its threshold."""
        if self.threshold is None:
            return logits.argmax(axis=-1)
        # The slack keeps a probability that equals the threshold positive, despite float32.
        return (logits[..., 1] - logits[..., 0] >= self.cutoff - 1e-6).astype(np.int64)

    @cached_property
    def predictions(self) -> NDArray[np.int64]:
        """The model's own answer for each object, as a place in `classes`."""
        if self.stored_predictions is not None:
            return self.stored_predictions
        answers = np.empty(len(self), np.int64)
        for block in self.blocks():
            answers[block] = self.decide(self.logits_of(block))
        return answers

    @property
    def accuracy(self) -> float | None:
        """The share of labelled objects that the model gets right, if any has a label."""
        if self.labels is None or not (labelled := self.labels != UNLABELLED).any():
            return None
        return float(np.mean(self.predictions[labelled] == self.labels[labelled]))

    def object_name(self, row: int) -> str:
        """Its row number where the view names no objects."""
        return self.objects[row] if self.objects else str(row)

    def __repr__(self) -> str:
        features = f" × {self.neurons:,} features" if self.neurons else ""
        shape = f"{len(self):,} objects{features}, {len(self.classes):,} classes"
        accuracy = "" if self.accuracy is None else f", accuracy {self.accuracy:.1%}"
        return f"<View {self.name!r}: {shape}{accuracy}>"
