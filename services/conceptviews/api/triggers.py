"""`find_triggers`: show by experiment what a model relies on."""

import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from conceptviews.api.extraction import extracting
from conceptviews.auditing.repair.results import ChangedRows
from conceptviews.extraction.estimators import is_estimator
from conceptviews.extraction.triggers import steps
from conceptviews.extraction.triggers.results import (
    DEFAULT_PASSES,
    FEWEST_PASSES,
    Trigger,
    TriggerSearch,
)
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Tabular, notice_of, warned
from conceptviews_shared.runtime.artifacts import load
from conceptviews_shared.views.view import View


class FoundTrigger(Trigger):
    """A trigger that still has its model and data, so that `repair` can take it."""

    changed_rows: Callable[[View, int], ChangedRows] = Field(exclude=True, repr=False)


class Triggers(Tabular, Sequence[FoundTrigger]):
    """What `find_triggers` gives: a list of triggers, with the `view` and the `search`."""

    def __init__(self, view: View, search: TriggerSearch, triggers: list[FoundTrigger]) -> None:
        self.view, self.search, self.triggers = view, search, triggers

    def __len__(self) -> int:
        return len(self.triggers)

    def __getitem__(self, index: Any) -> Any:
        return self.triggers[index]

    def to_pandas(self) -> Any:
        import pandas as pd

        columns = [name for name, field in Trigger.model_fields.items() if field.repr]
        return pd.DataFrame(map(dict, self), columns=columns).set_index("id")


def find_triggers(
    model: Any,
    data: Any,
    at: str | None = None,
    *,
    triggers: int = DEFAULT_PASSES,
    seed: int = 0,
    **options: Any,
) -> Triggers:
    """Find small changes to images or texts that draw a model's answers to one class.

    Patches, phrases and edits of the whole image are taken from a class's own inputs and applied to
    others. Each trigger is measured on inputs that had no part in choosing it. Those that
    look like artefacts come first, and then the strongest.

    Args:
        model, data, at, options: As for `extract`.
        triggers: The most forward passes to spend, beyond those that extract the view.
        seed: Seeds every random choice.

    Example:
        found = find_triggers(model, validation_loader)
        better_model = repair(found.view, trigger=found[0]).applied_to(model)
    """
    if is_estimator(model):
        raise BadInput("triggers are changes to images or texts, for PyTorch, Keras or ONNX")
    if triggers < FEWEST_PASSES:
        raise BadInput(f"triggers: a search takes at least {FEWEST_PASSES} forward passes")
    with ExitStack() as stack:
        done = stack.enter_context(extracting(model, data, at, **options))
        stored = done.run(lambda: steps.triggers_of(done.extracted, triggers, seed))
        if (search := load(stored, TriggerSearch, done.store)).left_out:
            raise BadInput(f"{done.view.name}: no triggers were sought, because {search.left_out}")
        close = stack.pop_all().close

    def changed_rows(trigger: Trigger, view: View, seed: int) -> ChangedRows:
        if not np.array_equal(view.activations, done.view.activations):
            raise BadInput("a trigger goes with the `view` that `find_triggers` gave beside it")
        arrays = done.run(lambda: steps.change_rows(done.extracted, trigger, seed))
        return ChangedRows(trigger, *(load(each, np.ndarray, done.store) for each in arrays))

    # A repair runs the model on the same data again, so its files stay while a trigger does.
    weakref.finalize(changed_rows, close)
    found = [
        FoundTrigger(**dict(each), changed_rows=partial(changed_rows, each))
        for each in search.triggers
    ]
    untried = notice_of(
        "untried_classes",
        "No changes were taken from these classes, for lack of inputs or of forward passes",
        (each for each in done.view.classes if each not in search.classes),
    )
    return warned(Triggers(done.view, search, found), [*done.notices, *untried])
