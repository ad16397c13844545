"""What every source of models gives, whatever framework runs it."""

import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from conceptviews.extraction.models.graph import FeatureMap
from conceptviews.extraction.models.taps import Head, Tap
from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.settings import Settings
from conceptviews_shared.views.labels import OutputNames
from conceptviews_shared.views.scores import two_classes
from conceptviews_shared.views.view import LinearHead

EXPORT_ADVICE = "Write a SavedModel with model.export(FOLDER), and analyse that"
# Values for `Network.rounding`. TensorFloat-32 keeps three digits, and half precision two or three.
FLOAT32, TENSORFLOAT32, HALF = 1e-4, 2e-3, 2e-2
# As PyTorch, CUDA's libraries, TensorFlow and ONNX Runtime say it.
_OUT_OF_MEMORY = re.compile(
    r"out of memory|can't allocate memory|ALLOC_FAILED|OOM when allocating|Failed to allocate"
)
_TERMINAL_STYLE = re.compile(r"\x1b\[[\d;]*m")

Transform = Callable[[Image.Image], np.ndarray]


@dataclass(frozen=True)
class Network:
    name: str
    """For error messages."""
    input_shape: tuple[int | None, ...]
    """Of one object. None is a free size."""
    input_dtype: np.dtype
    tap: Tap
    forward: Callable[[Any], tuple[np.ndarray, np.ndarray]]
    """From a batch to the tapped values and the model's output.

    The values are objects × positions × features, with any number of axes for the positions.
    """
    batch_size: int | None = None
    """Set if the model takes no other."""
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    """As far as the publisher specifies it."""
    transform: Transform | None = None
    """The publisher's or the caller's own code from an image to one object of the input."""
    reads_texts: bool = False
    """Whether a batch is a list of texts, and no array."""
    tokenizer: Any = None
    classes: OutputNames | None = None
    rounding: float = FLOAT32
    """How far its logits may be off through rounding, as a share of their terms' size."""
    plain: Callable[[Any], np.ndarray] | None = None
    """The output for a batch of one, from the model called as its author would, with no hooks."""
    on_gpu: bool = False
    """Whether it is a PyTorch model on a GPU, which needs larger batches to be kept busy."""
    reentrant: bool = True
    """Whether `forward` may run on other threads, and on several at once."""
    module: Any = None
    """The `torch.nn.Module` behind it, if there is one."""
    feature_map: Callable[[np.ndarray], FeatureMap | None] = field(default=lambda batch: None)
    """The last one before the tap, of a batch's first image."""
    gradients: Callable[..., tuple[np.ndarray, ...] | None] = field(default=lambda *given: None)
    """From a batch and features × neurons to the first image's activations, a late feature map,
    and each feature's gradient by that map."""

    @property
    def head(self) -> Head:
        """For what cannot do without one."""
        if self.tap.head is None:
            raise BadInput(f"{self.name}: this needs a linear head, and its view has none")
        return self.tap.head

    @property
    def class_view(self) -> LinearHead | None:
        """The head as a view holds it, in which a single output has become two classes."""
        head = self.tap.head
        return LinearHead(*two_classes(head.weights, head.bias)) if head else None

    def described_as(self, **fields: Any) -> Self:
        """With more for the summary of its views."""
        described = self.tap.described.model_copy(update=fields)
        return replace(self, tap=replace(self.tap, described=described))


@dataclass(frozen=True)
class LoadOptions:
    """How to load and run a model."""

    name: str
    scratch: Path
    settings: Settings
    layer: str | None = None
    trust: bool = False
    at: str | None = None
    weights: Path | None = None
    device: str | None = None
    precision: str | None = None
    size: tuple[int, int] | None = None
    """Of the images, if the user gave one. With `example`, for a model that states no input."""
    example: np.ndarray | Image.Image | list[str] | None = None
    """The data's first rows, image or texts."""

    def refuse_untrusted(self, finding: str) -> None:
        if not self.trust:
            raise BadInput(
                f"{self.name}: {finding}, so it could run code or read files. If you trust the "
                "file, analyse it on your own machine with --trust; a server never does"
            )

    def refuse_weights(self) -> None:
        if self.weights:
            raise BadInput(
                f"{self.name}: it has its own weights. --weights goes with timm:NAME, "
                "torchvision:NAME or package.module:function"
            )

    def require_one_input(self, inputs: int) -> None:
        if inputs != 1:
            raise BadInput(f"{self.name}: it has {inputs} inputs, and data can feed only one")

    def refuse_other_precision(self) -> None:
        if self.precision not in (None, "float32"):
            raise BadInput(f"{self.name}: --precision {self.precision} is for PyTorch models only")


class OutOfMemory(JobFailed):
    """A fault of the machine, and none of the model or the data."""


def is_torch(model: Any) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def differ(values: np.ndarray, others: np.ndarray, share: float, size: float = 0) -> bool:
    """Whether two arrays differ by more than this share of their largest value, or of `size`."""
    if values.shape != others.shape:
        return True
    values = values.astype(np.float64)
    return bool(np.any(np.abs(values - others) > share * np.abs(values).max(initial=size)))


def runs(rows: Any, size: int) -> list[Any]:
    """Cut an array or a list into runs of this size, of which the last may be shorter."""
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def padded_runs(batch: np.ndarray, size: int | None) -> list[np.ndarray]:
    """For a model that takes only batches of this size, if it is given."""
    size = size or len(batch)
    return list(np.resize(batch, (math.ceil(len(batch) / size), size, *batch.shape[1:])))


@contextmanager
def blamed_on(name: str, failure: str, remedy: str = "") -> Iterator[None]:
    """Turn whatever a framework raises into a short `BadInput`, unless memory ran out."""
    try:
        yield
    except (BadInput, JobFailed, MemoryError):
        raise
    except Exception as error:
        if _OUT_OF_MEMORY.search(str(error)):
            raise OutOfMemory(
                f"{name}: its device ran out of memory. Free some, use a smaller batch size or "
                "--precision bfloat16, or run it with --device cpu"
            ) from error
        cause: BaseException = error
        while isinstance(cause, TypeError) and cause.__context__:  # Keras wraps once a level.
            cause = cause.__context__
        words = _TERMINAL_STYLE.sub("", str(cause)).split()
        text = " ".join(words)[:400] or type(cause).__name__
        raise BadInput(f"{name}: {failure} ({text}){remedy and '. '}{remedy}") from error
