"""Whether two outputs of a step are the same, up to another processor's rounding."""

import json
import math
import re
import zipfile
from contextlib import suppress
from decimal import Decimal
from io import BytesIO

import h5py
import numpy as np

from conceptviews_shared.messages.base import Artifact

RELATIVE, ABSOLUTE = 1e-3, 1e-4
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


def opened(content):
    """A file as nested dicts, lists, arrays and texts, as far as its format is known."""
    if content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(BytesIO(content)) as archive:
            return {name: opened(archive.read(name)) for name in archive.namelist()}
    if content.startswith(b"\x93NUMPY"):
        return np.load(BytesIO(content))
    if content.startswith(b"\x89HDF"):
        with h5py.File(BytesIO(content)) as file:
            file.visit((names := []).append)
            return {n: np.asarray(file[n]) for n in names if isinstance(file[n], h5py.Dataset)}
    with suppress(ValueError):
        return json.loads(content)
    return content.decode("latin-1")


def differences(old, new, store, where="output"):
    """Each place where two values differ, in them or in the artifacts that they refer to."""
    if isinstance(old, dict) and isinstance(new, dict):
        if old.keys() != new.keys():
            yield f"{where}: only one has {sorted(old.keys() ^ new.keys())}"
        elif old.keys() != Artifact.model_fields.keys():
            for key in old:
                yield from differences(old[key], new[key], store, f"{where}/{key}")
        elif old != new:
            old, new = (opened(store.get_bytes(Artifact(**each))) for each in (old, new))
            yield from differences(old, new, store, where)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for at, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, store, f"{where}/{at}")
    elif type(old) is not type(new) or not _alike(old, new):
        yield f"{where}: was {old!r:.100}, is {new!r:.100}"


def _alike(old, new):
    if isinstance(old, str):
        olds, news = NUMBER.split(old), NUMBER.split(new)
        return olds[::2] == news[::2] and all(map(_printed_alike, olds[1::2], news[1::2]))
    if isinstance(old, np.ndarray):
        if (old.shape, old.dtype) != (new.shape, new.dtype):
            return False
        if old.dtype.kind == "f":
            return np.allclose(old, new, RELATIVE, ABSOLUTE, equal_nan=True)
        return old.tobytes() == new.tobytes()
    if isinstance(old, float):
        return math.isclose(old, new, rel_tol=RELATIVE, abs_tol=ABSOLUTE)
    return old == new


def _printed_alike(old, new):
    """Whole numbers must be equal. Others may also have been rounded the other way."""
    if old == new or not re.search("[.e]", old + new):
        return old == new or int(old) == int(new)
    last_place = 10.0 ** min(0, *(Decimal(each).as_tuple().exponent for each in (old, new)))
    return math.isclose(float(old), float(new), rel_tol=RELATIVE, abs_tol=ABSOLUTE + last_place)
