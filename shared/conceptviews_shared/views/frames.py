"""What pandas says of a view's arguments: indexes, column names, missing cells and categories."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.cells import plain_column
from conceptviews_shared.records import Notice, some_of

if TYPE_CHECKING:
    import pandas as pd

_BY_OBJECT = (
    "activations", "logits", "probabilities", "predictions", "labels", "groups", "texts",
    "metadata",
)  # fmt: skip


def read_frames(given: dict[str, Any], source: str) -> tuple[dict[str, Any], list[Notice]]:
    """Return the arguments of `View` with their rows and columns paired, and with their names."""
    if "pandas" not in sys.modules:
        return given, []
    import pandas as pd

    rows, notices = paired_rows({key: given[key] for key in _BY_OBJECT}, given["objects"], source)
    given = given | rows
    indexes = [each.index for each in rows.values() if isinstance(each, pd.Series | pd.DataFrame)]
    naming = [i for i in indexes if (i.name or i.dtype.kind not in "iu") and i.is_unique]
    if given["objects"] is None and naming:
        given["objects"] = list(map(str, naming[0]))
    if isinstance(given["bias"], pd.Series):
        given["bias"] = given["bias"].to_frame().T
    given = _paired_columns(given, "features", ["activations"])
    if turned := isinstance(given["weights"], pd.DataFrame):
        if set(map(str, given["weights"].index)) == set(given["features"] or ()):
            given["weights"] = given["weights"].T
        given = _paired_columns(given, "features", ["weights"])
        given["weights"] = given["weights"].T
    by_class = ["weights", "bias", "logits", "probabilities", "predictions", "labels"]
    named = _paired_columns(given, "classes", by_class)
    if given["classes"] is None and not _may_be_classes(named["classes"], given["labels"]):
        named["classes"] = None
    titles = ([*map(str, getattr(named[key], "columns", ()))] for key in by_class)
    named["classes_are_titles"] = named["classes"] in titles or None
    return named | ({"weights": named["weights"].T} if turned else {}), notices


def paired_rows(
    given: dict[str, Any], objects: list[str] | None, source: str
) -> tuple[dict[str, Any], list[Notice]]:
    """Put all Series and DataFrames in the order of `objects`, or else of the first of them.

    An index of 0, 1, 2 and so on that cannot be paired with the others only numbers its rows. The
    Series in a dict of columns are paired too, and come back without their indexes.
    """
    import pandas as pd

    given = {key: dict(each) if isinstance(each, Mapping) else each for key, each in given.items()}
    tables = [each for each in given.values() if isinstance(each, dict)]
    indexed = [
        (holder, key, value)
        for holder in (given, *tables)
        for key, value in holder.items()
        if isinstance(value, pd.Series | pd.DataFrame)
    ]
    notices, first, order = [], "", None
    for holder, key, value in indexed:
        index, counts = value.index, only_counts(value.index)
        is_named = objects and index.dtype.kind not in "iu" and index.is_unique
        if is_named and (places := index.astype(str).get_indexer(objects)).min() >= 0:
            value = holder[key] = value.iloc[places]
            index = value.index
        if order is None or index.equals(order):
            first, order = first or key, index
            continue
        places = index.get_indexer(order) if index.is_unique else np.array([-1])
        if places.min(initial=0) >= 0 and (len(index) == len(order) or not only_counts(order)):
            holder[key] = value.iloc[places]
            if len(index) == len(order) and (counts or only_counts(order)):
                message = (
                    f"The rows of {key!r} and {first!r} are paired by their pandas indexes, which "
                    "are in different orders. To pair them by position, reset both indexes."
                )
                notices.append(Notice(code="paired_by_index", message=message))
        elif only_counts(order):
            first, order = key, index
        elif not counts:
            raise BadInput(
                f"{source}: {first!r} and {key!r} have different pandas indexes "
                f"({some_of(order[:3])} and {some_of(index[:3])}), so their rows cannot be paired. "
                "To pair them by position, reset the indexes"
            )
    for table in tables:
        table |= {key: each.array for key, each in table.items() if isinstance(each, pd.Series)}
    return given, notices


def only_counts(index: "pd.Index") -> bool:
    """Whether it is 0, 1, 2 and so on, which numbers the rows and does not name them."""
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def _paired_columns(given: dict[str, Any], what: str, keys: list[str]) -> dict[str, Any]:
    """Take `what` from the first frame with named columns, and put those of all in that order."""
    given = dict(given)
    for key in keys:
        columns = getattr(given[key], "columns", None)
        if columns is None or not hasattr(columns, "dtype") or only_counts(columns):
            continue
        names = list(map(str, columns))
        if given[what] is None and (len(names) > 1 or what == "features"):
            given[what] = names
        elif given[what] and len(set(names)) == len(names) and sorted(names) == sorted(given[what]):
            given[key] = given[key].iloc[:, [names.index(name) for name in given[what]]]
    return given


def _may_be_classes(names: list[str] | None, labels: Any) -> bool:
    """Columns such as "p0" and "p1" must not take the place of the names in the labels."""
    if not names or labels is None or hasattr(labels, "columns"):
        return True
    held = {each.casefold() for each in labels if isinstance(each, str)}
    return not held or bool(held & {name.casefold() for name in names})


def as_frame(table: Any, what: str) -> "pd.DataFrame":
    import pandas as pd

    try:
        return pd.DataFrame(table)
    except (ValueError, TypeError) as error:
        raise BadInput(f"{what} is not a table ({error})") from error


def metadata_columns(metadata: Any, rows: int, source: str) -> dict[str, np.ndarray]:
    """Convert a DataFrame, a dict of columns or an array with named fields."""
    import pandas as pd

    table = as_frame(metadata, f"{source}: 'metadata'")
    names = list(map(str, table.columns))
    if isinstance(table.columns, pd.RangeIndex) or "" in names or len(set(names)) < len(names):
        raise BadInput(f"{source}: 'metadata' needs a name of its own for each column")
    if len(table) != rows:
        raise BadInput(f"{source}: 'metadata' has {len(table):,} rows for {rows:,} objects")
    return {str(name): plain_column(column) for name, column in table.items()}


def group_numbers(values: np.ndarray) -> NDArray[np.int64]:
    """Number each row's group. A row whose value is missing is a group of its own."""
    import pandas as pd

    codes = pd.factorize(values := plain_column(pd.Series(values)))[0].astype(np.int64)
    missing = values == "" if values.dtype == object else codes < 0
    codes[missing] = codes.max() + 1 + np.arange(missing.sum())
    return codes
