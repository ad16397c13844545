"""A copy of a model in memory, with another head."""

import copy
import re
from typing import Any

from conceptviews.extraction.extracting import is_torch
from conceptviews.extraction.writing.head_change import HeadChange
from conceptviews_shared.errors import BadInput
from conceptviews_shared.views.view import LinearHead

# Weight and spectral normalisation compute a layer's weights from these, and undo a new length.
_NORMALISED = re.compile(r"parametrizations\.|weight_(v|orig)$")


def copy_with_head(model: Any, old: LinearHead, new: LinearHead) -> Any:
    change = HeadChange(old, new, type(model).__name__)
    if is_torch(model):
        from conceptviews.extraction.writing.torch_files import assign, values_of

        changed = change.tensors(model.state_dict(), values_of)
        _refuse_indirect(model, list(changed), change)
        assign((repaired := copy.deepcopy(model)).state_dict(), changed)
        return repaired
    if not hasattr(model, "get_weights"):
        raise BadInput(
            f"{change.model}: this is no model of PyTorch or Keras. For a model's file, run "
            "`conceptviews repair --model`"
        )
    # Paths need not be unique, and a copy may get others.
    names = [f"{getattr(each, 'path', each.name)} {at}" for at, each in enumerate(model.weights)]
    weights = dict(zip(names, model.get_weights(), strict=True))
    (repaired := copy.deepcopy(model)).set_weights(
        list((weights | change.tensors(weights)).values())
    )
    return repaired


def _refuse_indirect(model: Any, names: list[str], change: HeadChange) -> None:
    if normalised := next(filter(_NORMALISED.search, names), None):
        raise BadInput(f"{change.model}: its head is computed from {normalised}; remove that first")
    layers = {model.get_submodule(name.rpartition(".")[0]) for name in names}
    if len(layers) > 1:
        raise BadInput(
            f"{change.model}: its head shares its weights with another layer ({', '.join(names)})"
        )
