"""The parts of a view, and what follows from them. `view.py` adds the ways to make one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import some_of
from conceptviews_shared.views.frames import group_numbers
from conceptviews_shared.views.mapped import row_blocks, take_rows
from conceptviews_shared.views.scores import check_threshold, two_classes, two_columns

if TYPE_CHECKING:
    import pandas as pd

UNLABELLED = -1
_BY_OBJECT = (
    "activations",
    "stored_logits",
    "stored_predictions",
    "labels",
    "groups",
    "texts",
    "appearance",
)
_LOOKS = "brightness", "contrast", "sharpness", "saturation", "warmth", "greenness"
APPEARANCE = np.dtype([(name, np.float32) for name in (*_LOOKS, "shorter side", "width / height")])


AnyView = TypeVar("AnyView", bound="BaseView")


def neuron_names(count: int) -> tuple[str, ...]:
    return tuple(f"n{neuron}" for neuron in range(count))


def given_features(view: "BaseView") -> tuple[str, ...] | None:
    """The features' names, unless they are only numbered."""
    return None if view.features == neuron_names(view.neurons) else view.features


class LinearHead(NamedTuple):
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]

    def logits(self, activations: np.ndarray) -> np.ndarray:
        return activations @ self.weights.T + self.bias


@dataclass(frozen=True, eq=False, init=False, repr=False)
class BaseView:
    """The fields and methods of `View`, for the modules that build and check one."""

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
    texts: np.ndarray | None = None
    """Each object's text, in an array of objects, where the view was made from a table of texts."""
    appearance: np.ndarray | None = None
    """How each object's image looks, as a record of `APPEARANCE`, where the images were at hand."""
    related_words: tuple[tuple[str, ...], ...] | None = None
    """Sets of the texts' words that an encoder finds similar."""
    multilabel: bool = False
    """Whether each class is a yes or no of its own. Logits are then the log-odds of each, and
    labels and predictions are objects × classes of 0 and 1."""
    name: str = "view"

    @classmethod
    def unchecked(cls, activations: np.ndarray, **known: Any) -> Self:
        """For our own code: fields that already have the right types and shapes."""
        vars(view := object.__new__(cls)).update({"features": ()} | known, activations=activations)
        if len(view.features) != view.neurons:  # Names that do not fit were of other activations.
            vars(view)["features"] = neuron_names(view.neurons)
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

        def moved(answers: np.ndarray) -> np.ndarray:
            return answers[:, order] if self.multilabel else places[answers]

        changes: dict[str, Any] = {"classes": tuple(self.classes[at] for at in order)}
        if self.weights is not None:
            changes |= {"weights": self.weights[order], "bias": self.head.bias[order]}
        if self.stored_logits is not None:
            changes["stored_logits"] = self.stored_logits[:, order]
        if self.labels is not None:
            changes["labels"] = moved(self.labels)
        if self.threshold is not None and order[0] and not (self.raw_scores or self.multilabel):
            changes["threshold"] = 1 - self.threshold
        return self.replace(**changes, stored_predictions=moved(self.predictions))

    def with_threshold(self, threshold: float | None) -> Self:
        """The same view, predicting the second class from this probability on, unless None."""
        if threshold is None or threshold == self.threshold:
            return self
        if not self.has_probabilities:
            raise BadInput(f"{self.name}: a new threshold needs probabilities, and it has none")
        check_threshold(threshold, 2 if self.multilabel else len(self.classes), self.name)
        return self.replace(threshold=float(threshold), stored_predictions=None)

    def with_groups(self, groups: ArrayLike | str | None) -> Self:
        """The same view, with groups as the constructor takes them. None is no change."""
        if groups is None:
            return self
        name = groups if isinstance(groups, str) else getattr(groups, "name", None)
        if isinstance(groups, str):
            if groups not in (columns := self.columns or {}):
                known = f"there are: {some_of(columns)}" if columns else "the view has none"
                raise BadInput(f"{self.name}: no metadata column is named {groups!r}; {known}")
            groups = columns[groups]
        if (shape := np.shape(groups)) not in [(len(self),), (len(self), 1)]:
            raise BadInput(
                f"{self.name}: 'groups' has shape {shape}, but there are {len(self):,} objects"
            )
        numbers = group_numbers(np.asarray(groups).ravel())
        return self.replace(groups=numbers, group_name=name if isinstance(name, str) else "group")

    def per_label(self) -> list[Self]:
        """A view of two classes, "not X" and "X", for each label X of a multi-label view."""
        if not self.multilabel:
            raise BadInput(f"{self.name}: this is not a multi-label view")
        return [self.of_label(at) for at in range(len(self.classes))]

    def of_label(self, at: int) -> Self:
        """One of the views of `per_label`."""
        parts: dict[str, Any] = {"stored_predictions": self.predictions[:, at].copy()}
        if self.weights is not None:
            parts["weights"], parts["bias"] = two_classes(*(each[[at]] for each in self.head))
        if self.stored_logits is not None:
            parts["stored_logits"] = two_columns(self.stored_logits[:, [at]])
        if self.labels is not None:
            parts["labels"] = self.labels[:, at].copy()
        label = self.classes[at]
        return self.replace(**parts, classes=(f"not {label}", label), multilabel=False)

    def require_one_label(self, what: str) -> None:
        """Refuse a multi-label view on behalf of an analysis that needs one class an object."""
        if self.multilabel:
            raise BadInput(
                f"{self.name}: {what} needs one class for each row, and this model gives several "
                "labels. In Python, `view.per_label()` gives a two-class view for each label"
            )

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
        from scipy.special import expit, softmax

        if self.raw_scores:
            raise BadInput(f"{self.name}: its scores are no probabilities")
        logits = self.logits.astype(np.float64)
        return expit(logits) if self.multilabel else softmax(logits, axis=1)

    @property
    def cutoff(self) -> float:
        """How far the second logit must lie above the first: the threshold as log-odds."""
        if self.threshold is None or self.raw_scores:
            return 0.0
        return float(np.log(self.threshold) - np.log1p(-self.threshold))

    def with_threshold_in_bias(self) -> Self:
        """The same predictions from a head whose highest logit decides."""
        if not self.cutoff:
            return self
        bias = self.head.bias - np.array([0, self.cutoff], np.float32)
        return self.replace(bias=bias, threshold=None, stored_predictions=self.predictions)

    def decide(self, logits: np.ndarray) -> NDArray[np.int64]:
        """The class that the model predicts from each row of logits, given its threshold."""
        if self.threshold is None and not self.multilabel:
            return logits.argmax(axis=-1)
        margins = logits if self.multilabel else logits[..., 1] - logits[..., 0]
        # The slack keeps a probability that equals the threshold positive, despite float32.
        return (margins >= self.cutoff - 1e-6).astype(np.int64)

    @cached_property
    def predictions(self) -> NDArray[np.int64]:
        """The model's own answer for each object, as a place in `classes`."""
        if self.stored_predictions is not None:
            return self.stored_predictions
        blocks = self.blocks() if len(self) else [slice(0)]
        return np.concatenate([self.decide(self.logits_of(block)) for block in blocks])

    @property
    def known_classes(self) -> NDArray[np.int64]:
        """Each object's label, or the model's answer where it has none."""
        if self.labels is None:
            return self.predictions
        return np.where(self.labels == UNLABELLED, self.predictions, self.labels)

    @property
    def accuracy(self) -> float | None:
        """The share of labelled objects that the model gets right: with several labels, in all."""
        if self.labels is None or not (known := self.labels != UNLABELLED).any():
            return None
        wrong = (known & (self.predictions != self.labels)).reshape(len(self), -1).any(axis=1)
        return float(np.mean(~wrong[known.reshape(len(self), -1).any(axis=1)]))

    def object_name(self, row: int) -> str:
        """Its row number where the view names no objects."""
        return self.objects[row] if self.objects else str(row)

    def __repr__(self) -> str:
        features = f" × {self.neurons:,} features" if self.neurons else ""
        kind = "labels" if self.multilabel else "classes"
        shape = f"{len(self):,} objects{features}, {len(self.classes):,} {kind}"
        accuracy = "" if self.accuracy is None else f", accuracy {self.accuracy:.1%}"
        return f"<View {self.name!r}: {shape}{accuracy}>"
