"""What every source of models gives, whatever framework runs it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from conceptviews.extraction.models.last_map import Head
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.extraction import ClassNames
from conceptviews_shared.messages.preprocessing import Preprocessing
from conceptviews_shared.runtime.settings import Settings

EXPORT_ADVICE = "Write a SavedModel with model.export(FOLDER), and analyse that"
_TERMINAL_STYLE = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class Network:
    name: str
    """For error messages."""
    input_shape: tuple[int | None, ...]
    """Of one object. None is a free size."""
    input_dtype: np.dtype
    head: Head
    forward: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    """From a batch to the head's input (objects × positions × neurons) and the model's output."""
    batch_size: int | None = None
    """Set if the model takes no other."""
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    """As far as the publisher specifies it."""
    classes: ClassNames | None = None


@dataclass(frozen=True)
class Request:
    """What a source needs to know beside where the model is."""

    name: str
    scratch: Path
    settings: Settings
    layer: str | None = None
    trust: bool = False

    def refuse_untrusted(self, finding: str) -> None:
        if not self.trust:
            raise BadInput(
                f"{self.name}: {finding}, so it could run code or read files. If you trust the "
                "file, analyse it on your own machine with --trust; a server never does"
            )


@contextmanager
def blamed_on(name: str, failure: str, remedy: str = "") -> Iterator[None]:
    """Frameworks raise anything at all for a bad file, at great length."""
    try:
        yield
    except (BadInput, MemoryError):
        raise
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, TypeError) and cause.__context__:  # Keras wraps once a level.
            cause = cause.__context__
        words = _TERMINAL_STYLE.sub("", str(cause)).split()
        text = " ".join(words)[:400] or type(cause).__name__
        raise BadInput(f"{name}: {failure} ({text}){remedy and '. '}{remedy}") from error
