"""`extract`: a model and its data become a view."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from conceptviews.client.in_memory import paired_with, temporary_files
from conceptviews.client.running import run_in_this_process
from conceptviews.client.staging import stage
from conceptviews.extraction.estimators import estimator_view, is_estimator
from conceptviews.extraction.results import ExtractionSummary
from conceptviews.extraction.steps.views import extract_view, named_inputs
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.views import Extracted, ModelInput, Tables
from conceptviews_shared.records import Notice, validated, warned
from conceptviews_shared.runtime.artifacts import TemporaryStore, load
from conceptviews_shared.runtime.plan import Plan, about
from conceptviews_shared.storage.store import Store
from conceptviews_shared.views.view import View

T = TypeVar("T")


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
    threshold: float | None = None,
    groups: Any = None,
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
        model: A `torch.nn.Module`, a Keras model, a scikit-learn estimator, or anything that
            `--model` takes.
        data: As for `analyze`.
        at: A layer, as `named_modules()`, Keras or the ONNX graph names it. The view is its output,
            averaged over positions or tokens.
        transform, classes, labels, metadata, columns, threshold, groups, preprocessing: As for
            `analyze`.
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
    known = {"labels": labels, "metadata": metadata, "classes": classes, "groups": groups}
    if is_estimator(model) and data is not None:
        labelling = dict(columns or {})
        known["labels"] = labelling.pop("label", labels)
        if labelling or at or layer or transform or preprocessing:
            raise BadInput(
                "a scikit-learn estimator runs on X as it is, and takes no `at`, `layer`, "
                "`transform` or `preprocessing`, and no `columns` but the label's"
            )
        return warned(*estimator_view(model, data, threshold=threshold, name=name, **known))
    loading = {"weights": weights, "device": device, "precision": precision, "trust": trust}
    feeding = {"transform": transform, "preprocessing": preprocessing, "layer": layer}
    others = {"columns": columns, "threshold": threshold, "name": name, "progress": progress}
    with extracting(model, data, at, **known, **loading, **feeding, **others) as done:
        return warned(done.view, done.notices)


@dataclass(frozen=True)
class Extraction:
    """A view, with the temporary store in which further steps can run the same model."""

    view: View
    notices: list[Notice]
    extracted: Extracted
    store: Store
    progress: bool

    def run(self, plan: Plan[T]) -> T:
        return run_in_this_process(plan, self.store, self.progress)


@contextmanager
def extracting(
    model: Any,
    data: Any,
    at: str | None,
    *,
    labels: Any = None,
    metadata: Any = None,
    groups: Any = None,
    columns: Any = None,
    threshold: Any = None,
    name: Any = None,
    progress: Any = True,
    **of_model: Any,
) -> Iterator[Extraction]:
    """Extract a view from the arguments of `extract`, and keep its files for the context."""
    if data is None:
        raise BadInput("a model needs data to run on")
    data, labels, metadata, groups = paired_with(data, labels, metadata, groups)
    with temporary_files() as temporary:
        # The cache is left alone, since nothing that ran in this process could be reused.
        store = TemporaryStore(temporary.new_folder())
        fields = temporary.model_input(model, name=name, at=at, **of_model)
        source = stage(validated(ModelInput, **fields), store=store)
        fields = temporary.tables(labels, metadata, columns, groups)
        tables = stage(validated(Tables, threshold=threshold, **fields), store=store)
        opened = temporary.opened(data, tables.columns_of_data())

        async def plan() -> Extracted:
            [found] = await named_inputs([source])
            return await about(name or found, extract_view(source, name or found, opened, tables))

        extracted = run_in_this_process(plan, store, progress)
        view = load(extracted.view, View, store)
        # Rows that are mapped from a file are read-only, and so are copied before it goes.
        view = view.replace(activations=np.require(view.activations, requirements="W"))
        notices = store.get_message(extracted.summary, ExtractionSummary).notices
        yield Extraction(view, notices, extracted, store, progress)
