"""`extract`: a model and its data become a view."""

from collections.abc import Mapping
from typing import Any

from conceptviews.api.in_place import InPlace, is_batches
from conceptviews.client.in_memory import temporary_files
from conceptviews_shared.messages.views import Tables
from conceptviews_shared.records import validated, warned
from conceptviews_shared.views.view import View


def extract(
    model: Any,
    data: Any,
    at: str | None = None,
    *,
    transform: Any = None,
    classes: Any = None,
    labels: Any = None,
    metadata: Any = None,
    columns: Mapping[str, str | int] | None = None,
    preprocessing: Mapping[str, Any] | None = None,
    layer: str | None = None,
    weights: Any = None,
    device: str | None = None,
    precision: str | None = None,
    trust: bool = False,
    name: str | None = None,
    progress: bool = True,
) -> View:
    """Run a model on data in this process, and keep what enters its last linear layer.

    The view has that layer's weights, and is checked on every batch: activations (objects ×
    features) @ weights.T + bias must give the model's own output. A model with no linear head, or
    a view `at` another layer, has the model's `logits` in place of weights. Rows follow the data
    set's order, and a model in memory is left as it was.

    Args:
        model: A `torch.nn.Module`, a Keras model, or anything that `--model` takes.
        data: As for `analyze`.
        at: A layer, as `named_modules()`, Keras or the ONNX graph names it. The view is its output,
            averaged over positions or tokens.
        transform, classes, labels, metadata, columns, preprocessing: As for `analyze`.
        layer: The last linear layer, where a model has several heads.
        weights: A checkpoint for `timm:`, `torchvision:` or `package.module:function`.
        device: `cpu`, `cuda`, `cuda:1` or `mps`, for a model that is loaded here.
        precision: `bfloat16` runs a PyTorch model under autocast.
        trust: Whether a model's file may run code of its own.
        name: What reports call the model.
        progress: Whether to show a bar, in a terminal or a notebook.

    Example:
        view = extract(model, test_loader)
        inner = extract(model, "images/", at="layer3", transform=to_tensor)
    """
    loading = {"weights": weights, "device": device, "precision": precision, "trust": trust}
    feeding = {"transform": transform, "preprocessing": preprocessing or {}}
    fields = {"source": model, "name": name, "classes": classes, "at": at, "layer": layer}
    with temporary_files() as temporary:
        tables = validated(Tables, **temporary.tables(labels, metadata, columns))
        here = InPlace(
            data if is_batches(data) else temporary.data(data), tables, temporary, progress
        )
        view, summary = here.extract(fields | loading | feeding)
    return warned(view, summary.notices)
