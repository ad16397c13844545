"""What the cells of a table mean: numbers, missing values, classes and lists of labels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeAlias
from warnings import catch_warnings

import numpy as np

from conceptviews_shared.files.npz import NUMERIC, as_texts

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    Cells: TypeAlias = Sequence[str] | pd.Series | pa.Array

TEXT = "string[pyarrow]"
"""Arrow holds and searches texts without a Python string for each."""
MAX_CELL_LENGTH = 300
LABEL_SEPARATOR = ";"
YES = {"1", "x", "×", "✓", "✔", "+", "y", "t", "yes", "true", "ja", "j", "wahr", "oui", "vrai"}
NO = {"0", "-", "–", ".", "✗", "✘", "n", "f", "no", "false", "nein", "falsch", "non", "faux"}
_MOST_CODES = 20_000
_MISSING = re.compile(r"|na|#?n/a|-?nan|[-+]?inf(inity)?|null|none|[-?]|#.+[!?]", re.IGNORECASE)
# A formula that failed leaves a gap even among words. The last two are German Excel's usual ones.
_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC|ERROR)!|NV|WERT!)")
# With a leading zero, or more digits than a float holds, it is a code such as a postcode.
_NUMBER = (
    r"^[-+]?((0|[1-9]\d{0,14}|[1-9]\d{0,2}([GROUP ]\d{3})+)(POINT\d*)?|POINT\d+)"
    r"([eE][-+]?\d{1,3})?$"
)
_WHOLE = re.compile(r"(-?\d{1,18})([.,]0+)?(E\+0+)?")
_YEAR = re.compile(r"(19|20)\d\d[-/.]\w+[-/.]\d|\w+[-/. ]\w+,?[-/. ](19|20)\d\d\b")
_ZONE = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$"
_DURATION = re.compile(r"(-?\d+ days?,? \+?)?\d+:\d\d:\d\d(\.\d+)?|P\d+DT[\dHMS.]+")
# A list, set or tuple as Python or NumPy prints it.
_PRINTED_LIST = re.compile(r"\[.*\]|\{.*\}|\((.*,.*)?\)|set\(\)", re.DOTALL)
_YES, _NO = {"1", "true", "yes"}, {"0", "false", "no"}


def is_missing(cell: str) -> bool:
    """Whether a cell among numbers is a gap. Among words, "none" and "NA" may mean something."""
    return bool(_MISSING.fullmatch(cell))


def factorize(cells: "Cells") -> tuple[np.ndarray, "Cells"]:
    """Return each cell's place among the distinct cells, and those cells."""
    import pandas as pd

    return pd.factorize(pd.array(cells, TEXT, copy=False))


def typed_column(cells: "Cells", point: str = "") -> np.ndarray:
    """Return cells of text as numbers, as dates or else as text, with their gaps kept.

    `point` is the table's `decimal_mark`.
    """
    codes, distinct = factorize(cells)
    numbers = read_numbers(distinct, point)
    if numbers is not None and not _are_codes(distinct, numbers):
        whole = (numbers == numbers.round()).all() and np.abs(numbers).max() < 2**53
        return (numbers.astype(np.int64) if whole else numbers)[codes]
    if (dates := _dates(distinct := np.asarray(distinct).tolist())) is not None:
        return dates[codes]
    texts = [unicodedata.normalize("NFC", " ".join(c.split())[:MAX_CELL_LENGTH]) for c in distinct]
    texts = ["" if _ERROR.fullmatch(text) else text for text in texts]
    if 2 * len(texts) <= len(codes):
        # Categories take their most usual spelling. In ids and short codes, letter case counts.
        keys = [label_key(text) if len(text) > 2 else text for text in texts]
        usual = {keys[at]: texts[at] for at in np.argsort(np.bincount(codes), kind="stable")}
        texts = [usual[key] for key in keys]
    return np.array(texts, object)[codes]


def _dates(cells: Sequence[str]) -> np.ndarray | None:
    """The local dates, if all are written in one way and it is clear which is the day."""
    first = next((cell for cell in cells if not is_missing(cell)), "")
    if not _YEAR.match(first):
        return None
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    first, *cells = _local([first, *cells])
    with catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(first, dayfirst=each) for each in (False, True)} - {None}
    given, readings = [None if is_missing(cell) else cell for cell in cells], []
    for form in ["ISO8601"] if first[:4].isdecimal() else guesses:
        with suppress(ValueError):
            read = pd.to_datetime(given, format=form, utc=True).tz_localize(None)
            readings.append(read.to_numpy().astype("datetime64[s]"))
    return readings[0] if len(readings) == 1 else None


def _local(times: Iterable[str]) -> list[str]:
    """Without their time zones."""
    import pyarrow as pa
    import pyarrow.compute as pc

    return pc.replace_substring_regex(pa.array(times, "large_string"), _ZONE, r"\1").to_pylist()


def as_times(values: np.ndarray) -> np.ndarray:
    """Texts that are all ISO dates, or all durations or times of day, become such.

    A date with a time zone keeps its local time. Any other column stays as it is.
    """
    some = values[:: 1 + len(values) // 100] if values.dtype.kind in "OU" else ()
    are_dates = any(text[:4].isdigit() and text[4:5] == "-" for text in some)
    if not (are_dates or any(map(_DURATION.fullmatch, some))):
        return values
    import pandas as pd

    codes, texts = pd.factorize(values)
    if are_dates:
        times = pd.to_datetime(_local(texts), format="ISO8601", errors="coerce")
    else:
        times = pd.to_timedelta(
            [t if _DURATION.fullmatch(t) else "" for t in texts], errors="coerce"
        )
    return times.to_numpy()[codes] if (times.notna() | (texts == "")).all() else values


def plain_column(column: "pd.Series") -> np.ndarray:
    """Return numbers, Booleans, dates or durations as such, and all else as text.

    A missing cell is NaN, NaT or the empty text. Categories are text even if they are numbers,
    since they are codes and not quantities.
    """
    import pandas as pd

    if column.dtype == object:
        held = pd.api.types.infer_dtype(column)
        if held in ("date", "datetime"):
            if held == "datetime":
                column = column.map(lambda each: each.replace(tzinfo=None), na_action="ignore")
            column = pd.to_datetime(column, errors="coerce")
        elif held in ("integer", "floating", "mixed-integer-float", "decimal"):
            column = pd.to_numeric(column)
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_localize(None)
    if column.dtype.kind in f"{NUMERIC}Mm" and (values := column.to_numpy()).dtype != object:
        return values
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:  # Lists and dicts cannot be hashed.
        codes, distinct = pd.factorize(column.map(str, na_action="ignore"))
    texts = as_texts(np.asarray(distinct, object))
    # Equal cells share one string, so a row costs a pointer however long the texts are.
    return np.array([text.replace("\xa0", " ").strip() for text in texts] + [""], object)[codes]


def value_in_words(value: object) -> str:
    """A column's value as people write it, with every digit that tells it from others."""
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto")).replace("T", " ")
    if isinstance(value, np.timedelta64) and value == value:
        length = str(abs(value).astype("m8[us]").item()).removesuffix(", 0:00:00")
        return f"-{length}" if value < np.timedelta64(0, "s") else length
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def decimal_mark(columns: Iterable["Cells"]) -> str:
    """The point or the comma, if some columns need it to be numbers and none needs the other."""
    readings = ([mark for mark in ".," if _numbers(cells, mark) is not None] for cells in columns)
    marks = {each[0] for each in readings if len(each) == 1}
    return marks.pop() if len(marks) == 1 else ""


def read_numbers(cells: "Cells", point: str = "") -> np.ndarray | None:
    """Return the values, with NaN for gaps, if all are numbers in 1,234.5 or in 1.234,5 style.

    Where all that can be seen is 1,234, it could be either number, and is none without a `point`.
    """
    values = _numbers(cells, point or ".")
    if values is None:
        return _numbers(cells, "." if point == "," else ",")
    is_unclear = not point and _numbers(cells, ",") is not None and any("," in c for c in cells)
    return None if is_unclear else values


def _numbers(cells: "Cells", point: str) -> np.ndarray | None:
    import pyarrow as pa
    import pyarrow.compute as pc

    texts = cells if isinstance(cells, pa.Array | pa.ChunkedArray) else pa.array(cells, "string")
    group = "," if point == "." else "."
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "−", "-")
    pattern = _NUMBER.replace("POINT", re.escape(point)).replace("GROUP", group)
    is_number = pc.match_substring_regex(texts, pattern)
    if point == "." and pc.all(is_number).as_py():
        with suppress(pa.ArrowInvalid):  # Groups of digits have to be joined first.
            return np.array(texts.cast(pa.float64()))
    gaps = (cell.as_py() for cell in texts.filter(pc.invert(is_number)))
    if not pc.any(is_number).as_py() or not all(map(is_missing, gaps)):
        return None
    texts = pc.if_else(is_number, pc.ascii_ltrim(texts, "+"), "nan")
    for old, new in [(group, ""), (" ", ""), (",", ".")]:
        texts = pc.replace_substring(texts, old, new)
    return np.array(texts.cast(pa.float64()))


def _are_codes(distinct: "Cells", numbers: np.ndarray) -> bool:
    """Whether some differ only in a trailing zero, as 345.1 and 345.10 do.

    One program writes a quantity in one way, though 3 and 3.0 may meet where tables were joined.
    """
    if len(distinct) > _MOST_CODES or len(np.unique(numbers)) == len(numbers):
        return False
    pairs = zip(np.asarray(distinct), numbers.tolist(), strict=True)
    fractions = [(cell, n) for cell, n in pairs if n % 1 > 0 and "e" not in cell.lower()]
    spellings = {(cell.rstrip("0"), n) for cell, n in fractions}
    return len(spellings) < len(fractions)


def label_key(label: str) -> str:
    """Equal for the spellings of one class, such as "Sport" and "sport."."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def class_of_cells(counts: Counter[str], *columns: Iterable[str]) -> dict[str, str]:
    """Map the cells of a column of classes to their classes, leaving out those that are gaps.

    "Cat" and "cat" are one class, under its most usual spelling, and so are 1 and 1.0. The letters
    "a" and "A" stay two. So do 01 and 1 if one of the `columns`, or else this one, holds both.
    """
    digits = [{*filter(str.isdecimal, column)} for column in columns or [counts]]
    are_codes = any(len({cell.lstrip("0") for cell in each}) < len(each) for each in digits)
    wholes = {cell: _WHOLE.fullmatch(cell) for cell in counts}
    numbered = any(wholes.values()) and all(wholes[cell] or is_missing(cell) for cell in counts)
    usual: dict[str, str] = {}
    classes = {}
    for cell, _ in counts.most_common():
        if whole := wholes[cell]:
            classes[cell] = whole[1] if are_codes else str(int(whole[1]))
        elif cell and not numbered and not _ERROR.fullmatch(cell):
            key = label_key(cell) if len(cell) > 1 else cell
            classes[cell] = usual.setdefault(key, cell.replace("\xa0", " "))
    return classes


def as_flag(cell: str) -> int | None:
    """1 for yes and 0 for no, in their usual spellings, and None for anything else."""
    word = whole[1] if (whole := _WHOLE.fullmatch(cell)) else cell.casefold()
    return 1 if word in _YES else 0 if word in _NO else None


def cross(cell: str) -> bool | None:
    """Whether a cell of a cross table says yes or no, or None if it says neither.

    >>> [cross(cell) for cell in ("X", "1,0E+00", "", "FALSE", "2")]
    [True, True, False, False, None]
    """
    word = re.sub(r"^([01])([.,]0*)?(e[-+]?0+)?$", r"\1", cell.casefold()) or "0"
    return True if word in YES else False if word in NO else None


def split_labels(cell: str) -> list[str]:
    """The labels in a cell such as `joy;love`, `joy|love`, `joy, love` or `['joy', 'love']`."""
    if not _PRINTED_LIST.fullmatch(cell):
        parts = cell.split(";") if ";" in cell else re.split(r"[|,]", cell)
    elif not (parts := [text for _, text in re.findall(r"""(['"])(.*?)\1""", cell)]):
        parts = re.split(r"[,;]|(?<=[\d.])\s+(?=\d)", cell.removeprefix("set")[1:-1])
    return [label for part in parts if (label := part.strip())]


def hold_several_labels(cells: Collection[str], known: Collection[str] = ()) -> bool:
    """Whether these distinct cells are lists of labels, and not names with a comma in them.

    Most of the labels in the lists must also stand alone in some cell, or be `known`.
    """
    lists = [split_labels(cell) for cell in cells if cell]
    listed = {label for each in lists if len(each) > 1 for label in each}
    marked = (c.endswith(LABEL_SEPARATOR) or _PRINTED_LIST.fullmatch(c) for c in cells if c)
    if listed and all(marked):
        return True
    alone = {each[0] for each in lists if len(each) == 1}
    return 2 * len(listed & {*alone, *known}) > len(listed)
