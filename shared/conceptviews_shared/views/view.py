"""The many-valued conceptual view (Definition 1 of Hirth and Hanika)."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.columns import Columns, PredictionColumns
from conceptviews_shared.files.samples import frame_samples, read_samples
from conceptviews_shared.records import Notice, validated, warned
from conceptviews_shared.settings import Settings
from conceptviews_shared.views.base import (
    UNLABELLED,
    BaseView,
    LinearHead,
    given_features,
    neuron_names,
)
from conceptviews_shared.views.building import view_of_arguments
from conceptviews_shared.views.frames import as_frame
from conceptviews_shared.views.mapped import row_blocks
from conceptviews_shared.views.predictions import view_of_table
from conceptviews_shared.views.soundness import check_values
from conceptviews_shared.views.view_file import open_parts, read_parts, write_view

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "UNLABELLED", "LinearHead", "View", "given_features", "neuron_names", "open_view",
    "read_predictions", "read_view", "row_blocks",
]  # fmt: skip


class View(BaseView):
    """What a classifier computes for each object, and how it decides from that.

    Give a head, `logits`, `probabilities` or only the `predictions`. An analysis that needs more
    than the view has is left out. Arguments from pandas are paired by their indexes, and their
    columns name the features and the classes.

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
            A 0/1 matrix with several ones in a row, or a list of names for each object, makes a
            multi-label view.
        groups: A value for each object, or the name of a metadata column. Objects with the same
            value, such as a patient's images, are not independent.
        classes: The classes' names, in the order of the outputs.
        objects: The objects' names, such as the paths of images.
        features: The features' names. `n0`, `n1` and so on unless given.
        metadata: A DataFrame, or a dict of columns, with a row for each object.
        texts: Each object's text, whose words may then describe slices.
        multilabel: Says that each class is a yes or no of its own, where the labels do not show it.
        name: What reports call the model.

    >>> view = View([[2, 0], [0, 1]], [[1, 0], [0, 1]], labels=[0, 0], classes=["cat", "dog"])
    >>> view.predictions.tolist(), view.accuracy
    ([0, 1], 0.5)
    """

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
        texts: Iterable[object] | None = None,
        multilabel: bool = False,
        name: str | None = None,
    ) -> None:
        given = locals() | {"multilabel": multilabel or None}
        del given["self"], given["name"]
        vars(self).update(vars(warned(*view_of_arguments(given, name or "view"))))

    @classmethod
    def from_table(
        cls,
        table: "pd.DataFrame | Mapping[str, ArrayLike] | str | PathLike[str]",
        *,
        label: str | Sequence[str] | None = None,
        prediction: str | Sequence[str] | None = None,
        score: str | Sequence[str] | None = None,
        threshold: float | None = None,
        positive: object = None,
        group: str | None = None,
        text: str | Sequence[str] | None = None,
        ignore: str | Sequence[str] = (),
        name: str | None = None,
    ) -> "View":
        """Make a view from a table of labels and a model's answers. Other columns are metadata.

        Args:
            table: A DataFrame, or the path of a CSV, `.xlsx`, JSON Lines or Parquet file.
            label: The true class: `label` unless given. Cells such as `joy;love`, or a column of 0
                and 1 for each label, make a multi-label view.
            prediction: The model's answer: `prediction`, `predicted` or `pred` unless given.
            score: The positive class's score, or a column for each class: `score`, `probability`
                or the columns that are named after the classes, unless given.
            threshold: The score from which the positive class is predicted: 0.5 unless given. A
                score that is no probability needs one.
            positive: The positive class: the second in sorted order unless given.
            group: A column whose value is shared by rows that are not independent.
            text: The column of texts, whose words may then describe slices.
            ignore: Columns to leave out.
            name: What reports call the model.

        >>> View.from_table({"label": ["ham", "spam", "spam"], "score": [0.1, 0.9, 0.4]})
        <View 'view': 3 objects, 2 classes, accuracy 66.7%>
        """
        asked = validated(
            PredictionColumns, label=label, prediction=prediction, score=score, threshold=threshold,
            positive=positive, group=group, text=text, ignore=ignore,
        )  # fmt: skip
        if isinstance(table, str | PathLike):
            path = _existing(table)
            return warned(*read_predictions(path, str(table), asked, name or path.stem))
        samples = frame_samples(as_frame(table, "the table"), "the table", Columns())
        return cls.unchecked(**vars(warned(*view_of_table(samples, asked, name or "view"))))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "View":
        """Read a view file: an `.npz` of the arguments above, from `save` or from `np.savez`.

        Activations of more than 512 MB are read-only, and stay in a temporary file.
        """
        view, notices = read_parts(_existing(path), str(path), None, Settings(), None)
        check_values(view, str(path))
        return cls.unchecked(**vars(warned(view, notices)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the file that `load` and `--view` read. A view with no name takes the file's."""
        named = self.replace(name=Path(path).stem) if self.name == View.name else self
        with TemporaryDirectory(prefix=".", dir=Path(path).parent) as beside:
            write_view(named, draft := Path(beside, "draft"))
            draft.replace(path)


def open_view(path: Path) -> View:
    """Open a file that we wrote. Its activations cost nothing until they are used."""
    return View.unchecked(**vars(open_parts(path)))


def read_view(
    path: Path, source: str, name: str, settings: Settings, scratch: Path
) -> tuple[View, list[Notice]]:
    """Read and check the view file that the user knows as `source`, into the view `name`."""
    parts, notices = read_parts(path, source, name, settings, scratch)
    return View.unchecked(**vars(parts)), notices + check_values(parts, source)


def read_predictions(
    path: Path, source: str, asked: PredictionColumns, name: str
) -> tuple[View, list[Notice]]:
    """Read a table of predictions, which the user knows as `source`, into the view `name`."""
    titles = [*asked.label, *asked.prediction, *asked.score]
    parts, notices = view_of_table(read_samples(path, source, Columns(), titles), asked, name)
    return View.unchecked(**vars(parts)), notices


def _existing(given: str | PathLike[str]) -> Path:
    if not (path := Path(given).expanduser()).is_file():
        raise BadInput(f"{given}: there is no such file")
    return path
