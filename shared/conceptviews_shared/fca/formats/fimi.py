"""FIMI transactions: a line is an object, and its numbers are its attributes."""

import re

import numpy as np

from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.formats.source import Source, quoted

_SEPARATORS = str.maketrans(",;", "  ")
_NO_ITEM = re.compile(r"[^0-9\s]|[0-9]{19}")


def read(source: Source) -> FormalContext:
    """Objects are named by their place, from 1. Empty lines and `#` comments are not objects."""
    transactions = []
    for line in source.lines():
        if line.text.startswith("#"):
            continue
        items = line.text.translate(_SEPARATORS)
        if _NO_ITEM.search(items):
            stray = next(item for item in items.split() if _NO_ITEM.search(item))
            raise source.error(f"an item is a whole number, but found {quoted(stray)}", line.number)
        transactions.append(np.array(items.split(), np.int64))
    if not transactions:
        raise source.error("the file has no transactions")
    attributes, columns = np.unique(np.concatenate(transactions), return_inverse=True)
    incidence = source.empty_table(len(transactions), len(attributes))
    incidence[np.repeat(np.arange(len(incidence)), list(map(len, transactions))), columns] = True
    return FormalContext(map(str, range(1, len(incidence) + 1)), map(str, attributes), incidence)
