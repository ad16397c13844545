"""From a model's activations, and the data's names and labels, to a checked view."""

from dataclasses import replace

import numpy as np

from conceptviews.extraction.data.inventory import Inventory
from conceptviews.extraction.passes import Pass
from conceptviews.extraction.results import ExtractionSummary, Skipped
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import notice_of
from conceptviews_shared.views.labels import OutputNames, match_labels
from conceptviews_shared.views.soundness import check_values
from conceptviews_shared.views.view import LinearHead, View


def assemble(
    name: str,
    done: Pass,
    head: LinearHead | None,
    known: OutputNames | None,
    data: Inventory,
    *,
    users_names: bool,
) -> tuple[View, ExtractionSummary]:
    """Names of classes that are the user's own stay, even where the data goes by ids."""
    names = data.objects or []
    skipped = [Skipped(object=names[at], cause=cause) for at, cause in done.skipped.items()]
    kept = np.delete(np.arange(len(data.labelled.labels)), list(done.skipped))
    if not len(kept):
        raise BadInput(
            f"{data.name}: no image can be read; {skipped[0].object}: {skipped[0].cause}"
        )
    view = View.unchecked(
        done.activations,
        **head._asdict() if head else {"stored_logits": done.logits},
        name=name,
        classes=tuple(known.names if known else map(str, range(done.outputs(head)))),
        objects=tuple(names[position] for position in kept.tolist()) if names else None,
        columns=data.columns(kept) or None,
        multilabel=_is_multilabel(done.described, data),
    )
    notices = check_values(view, f"{name} on {data.name}")
    matched = match_labels(replace(data.labelled, labels=data.labelled.labels[kept]), known, view)
    unreadable = notice_of("skipped", "Skipped as unreadable", (each.object for each in skipped))
    summary = ExtractionSummary(
        **done.described.model_dump(exclude={"labels", "skipped", "unmatched_rows", "notices"}),
        labels=matched.how,
        skipped=skipped,
        unmatched_rows=data.unmatched,
        notices=[*done.described.notices, *matched.notices, *unreadable, *data.notices, *notices],
    )
    classes = view.classes if users_names else matched.classes
    return view.replace(
        labels=matched.labels, classes=classes, predictions=view.predictions
    ), summary


def _is_multilabel(described: ExtractionSummary, data: Inventory) -> bool:
    """What the model says of itself counts, then a softmax at its end, and then the labels."""
    if described.multilabel is not None:
        return described.multilabel
    chooses_one = described.last_map and "softmax" in described.last_map.output
    return data.labelled.has_several and not chooses_one


def output_names(
    given: OutputNames | None, own: OutputNames | None, outputs: int, source: str, model: str
) -> OutputNames | None:
    """The user's names, which `source` holds, or else the model's own."""
    if (known := given or own) and outputs and len(known.names) != outputs:
        raise BadInput(
            f"{source}: it names {len(known.names):,} classes, but {model} has {outputs:,}"
        )
    return known.model_copy(update={"ids": known.ids or own.ids}) if known and own else known
