"""The second pass over a Dataset or DataLoader, which loads only the rows that it needs."""

from collections.abc import Iterator
from typing import Any

import torch

from conceptviews.extraction.live_data import network_for, ordered_for, texts_in
from conceptviews.extraction.models.network import LoadOptions
from conceptviews.extraction.models.pytorch.running import EXAMPLES, Arguments
from conceptviews.extraction.second_pass import SecondPass, as_one
from conceptviews_shared.views.view import View


def pass_over_batches(
    models: list[Any], data: Any, transform: Any, request: LoadOptions, view: View
) -> SecondPass | None:
    """None if the data was a generator, which the first pass has used up."""
    model, *on_top = models

    def inputs(rows: list[int]) -> Iterator[tuple[int, Any]]:
        module, loaded = ordered_for(model, data, transform, request, sorted(rows))
        objects = (x for batch in loaded.inputs(module) for x in _objects(batch, transform))
        numbers = sorted(rows) if loaded.indices else range(max(rows) + 1)
        wanted = set(rows)
        return (pair for pair in zip(numbers, objects, strict=False) if pair[0] in wanted)

    if (first := next(inputs([0]), None)) is None:
        return None
    x = first[1]
    batch = [x] if isinstance(x, str) else Arguments((torch.tensor(x).expand(EXAMPLES, *x.shape),))
    network = network_for(model, batch, transform, request)
    return SecondPass(as_one([network, *on_top]), view, inputs)


def _objects(batch: Arguments | list[str], tokenizer: Any) -> list[Any]:
    if texts := texts_in(batch, tokenizer):
        return texts
    assert isinstance(batch, Arguments)
    images = batch.tensors[0].detach().cpu()
    return list((images.float() if images.is_floating_point() else images).numpy())
