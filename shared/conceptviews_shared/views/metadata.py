"""A view's metadata as plain arrays, and the groups of rows that belong together."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.npz import NUMERIC, as_texts
from conceptviews_shared.records import some_of

if TYPE_CHECKING:
    import pandas as pd


def metadata_columns(metadata: Any, rows: int, source: str) -> dict[str, np.ndarray]:
    """Convert a DataFrame, a dict of columns or an array with named fields."""
    import pandas as pd

    try:
        table = pd.DataFrame(metadata)
    except (ValueError, TypeError) as error:
        raise BadInput(f"{source}: 'metadata' is not a table ({error})") from error
    names = list(map(str, table.columns))
    if isinstance(table.columns, pd.RangeIndex) or "" in names or len(set(names)) < len(names):
        raise BadInput(f"{source}: 'metadata' needs a name of its own for each column")
    if len(table) != rows:
        raise BadInput(f"{source}: 'metadata' has {len(table):,} rows for {rows:,} objects")
    return {str(name): plain_column(column) for name, column in table.items()}


def plain_column(column: "pd.Series") -> np.ndarray:
    """Return numbers, Booleans or dates as such, and anything else as text.

    A missing cell is NaN, NaT or the empty text. Categories are text even if they are numbers,
    since they are codes and not quantities.
    """
    import pandas as pd

    if column.dtype == object:
        held = pd.api.types.infer_dtype(column)
        if held in ("date", "datetime"):
            column = pd.to_datetime(column, errors="coerce", utc=held == "datetime")
        elif held in ("integer", "floating", "mixed-integer-float", "decimal"):
            column = pd.to_numeric(column)
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_localize(None)
    if column.dtype.kind in f"{NUMERIC}M" and (values := column.to_numpy()).dtype != object:
        return values
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:  # Lists and dicts cannot be hashed.
        codes, distinct = pd.factorize(column.map(str, na_action="ignore"))
    texts = as_texts(np.asarray(distinct, object))
    # Equal cells share one string, so a row costs a pointer however long the texts are.
    return np.array([text.replace("\xa0", " ").strip() for text in texts] + [""], object)[codes]


def group_codes(
    groups: Any, columns: Mapping[str, np.ndarray] | None, rows: int, source: str
) -> tuple[NDArray[np.int64], str]:
    """Number each row's group, from a value for each row or a column's name, and name the groups.

    A row whose value is missing is a group of its own.
    """
    import pandas as pd

    name = groups if isinstance(groups, str) else getattr(groups, "name", None)
    if isinstance(groups, str):
        if groups not in (columns := columns or {}):
            known = f"there are: {some_of(columns)}" if columns else "the view has none"
            raise BadInput(f"{source}: no metadata column is named {groups!r}; {known}")
        groups = columns[groups]
    if (shape := np.shape(groups)) not in [(rows,), (rows, 1)]:
        raise BadInput(f"{source}: 'groups' has shape {shape}, but there are {rows:,} objects")
    values = plain_column(pd.Series(np.asarray(groups).ravel()))
    codes = pd.factorize(values)[0].astype(np.int64)
    missing = values == "" if values.dtype == object else codes < 0
    codes[missing] = codes.max() + 1 + np.arange(missing.sum())
    return codes, name if isinstance(name, str) else "group"
