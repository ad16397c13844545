"""A model and its data become a view, in the caller's process."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from conceptviews.extraction.assembly import assemble, output_names
from conceptviews.extraction.data.inventory import Inventory
from conceptviews.extraction.data.listing import open_objects
from conceptviews.extraction.models.network import LoadOptions, Network, is_torch
from conceptviews.extraction.models.sources import load_file, load_published, unpack_backbone
from conceptviews.extraction.passes import Objects, Pass, first_objects, run_network, stacked
from conceptviews.extraction.pixel_ranges import with_advice
from conceptviews.extraction.results import ExtractionSummary
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.published import PUBLISHERS, Published
from conceptviews_shared.views.labels import OutputNames
from conceptviews_shared.views.soundness import COLLAPSED, collapse_notices
from conceptviews_shared.views.view import View

Progress = Callable[[float, float | None], None]


@dataclass(frozen=True)
class Extraction:
    """One model, and all that the user says about it."""

    model: Any
    """A `Path`, a `Published` name, or a model of PyTorch or Keras."""
    name: str
    request: LoadOptions
    asked: Preprocessing = field(default_factory=Preprocessing)
    classes: OutputNames | None = None
    transform: Any = None
    joined: Callable[[Inventory], Inventory] = lambda listed: listed
    """Adds what the user's tables say of the objects."""
    networks: list[Network] = field(default_factory=list)
    """Those that `on_batches` has run."""

    def on_files(
        self, data: Path, columns: Columns, progress: Progress
    ) -> tuple[View, ExtractionSummary]:
        settings, scratch = self.request.settings, self.request.scratch
        with (
            open_objects(data, columns, settings, scratch) as (objects, listed),
            self.undisturbed(),
        ):
            listed = self.joined(listed)
            request = replace(self.request, example=first_objects(objects))
            networks, asked = networks_of(self.model, request, self.asked, self.transform)
            done = run_network(networks[0], objects, asked, listed.name, settings.threads, progress)
            view, summary = self._view(networks, done, listed)
            collapsed = any(notice.code == COLLAPSED for notice in summary.notices)
            if collapsed and not isinstance(objects, list) and not self.transform:
                kept = [at for at in range(len(listed)) if at not in done.skipped]
                summary = with_advice(
                    summary, view, networks, asked, lambda rows: _picked(objects, kept, rows)
                )
        return view, summary

    def on_batches(
        self, batches: Any, exhibits: Any, progress: Progress, *, joins: bool
    ) -> tuple[View, ExtractionSummary]:
        """For `UserBatches`. `exhibits` gets what a report can show of it."""
        if self.asked != Preprocessing():
            raise BadInput("a Dataset prepares its own images; leave out `preprocessing`")
        model, *on_top = self.for_batches()
        with self.undisturbed():
            known = self.classes or (on_top[-1].classes if on_top else None)
            network, done, listed = batches.run(
                model, self.transform, self.request, known, exhibits, progress
            )
        if joins:
            batches.require_row_identity()
        self.networks[:] = [network, *on_top]
        return self._view(self.networks, done, self.joined(listed))

    def for_batches(self) -> list[Any]:
        """A module as it is, since only its first batch can say what it takes. Else networks."""
        if is_torch(self.model):
            return [self.model]
        if isinstance(self.model, Published) and not self.model.model.startswith(PUBLISHERS):
            from conceptviews.extraction.models.pytorch.loading import made_by_function

            return [made_by_function(self.request)[0]]
        return networks_of(self.model, self.request, self.asked)[0]

    def undisturbed(self) -> Any:
        if not is_torch(self.model):
            return nullcontext()
        from conceptviews.extraction.models.pytorch.running import preserve_module_state

        return preserve_module_state(self.model)

    def _view(
        self, networks: list[Network], done: Pass, listed: Inventory
    ) -> tuple[View, ExtractionSummary]:
        for on_top in networks[1:]:
            done = stacked(
                done, run_network(on_top, done.activations, Preprocessing(), listed.name, 1)
            )
        head = networks[-1].class_view
        known = output_names(
            self.classes, networks[-1].classes, done.outputs(head), "classes", self.name
        )
        view, summary = assemble(
            self.name, done, head, known, listed, users_names=bool(self.classes)
        )
        return view, summary.model_copy(
            update={"notices": collapse_notices(view) + summary.notices}
        )


def _picked(objects: Objects, places: list[int], rows: list[int]) -> Iterator[Any]:
    read = objects[0] if isinstance(objects, tuple) else objects.__getitem__
    return (read(places[row]) for row in rows)


def networks_of(
    model: Any, request: LoadOptions, asked: Preprocessing, transform: Any = None
) -> tuple[list[Network], Preprocessing]:
    """The model alone, or a backbone and then the head that takes its activations."""
    if is_torch(model):
        from conceptviews.extraction.models.pytorch.feeding import module_network

        if transform and asked != Preprocessing():
            raise BadInput("give `transform` or `preprocessing`, since each replaces the other")
        if transform and isinstance(request.example, np.ndarray):
            raise BadInput("arrays are fed as they are; `transform` is for images and texts")
        return [module_network(model, request, transform)], asked
    if transform:
        raise BadInput("`transform` is for a PyTorch model in memory; use `preprocessing`")
    if isinstance(model, Published):
        return [load_published(replace(request, name=model.model))], asked
    if not isinstance(model, Path):
        from conceptviews.extraction.models.tensorflow.keras_models import keras_network

        return [keras_network(model, request)], asked
    (folder := request.scratch / "below").mkdir()
    backbone = unpack_backbone(model, request.name, request.settings, folder / "backbone")
    if not backbone:
        return [load_file(model, request)], asked
    on_top = load_file(model, replace(request, device="cpu", precision=None))
    under, asked = networks_of(
        backbone.source if isinstance(backbone.source, Published) else folder / "backbone",
        replace(request, scratch=folder, layer=backbone.layer, at=backbone.at),
        asked.over(backbone.preprocessing),
    )
    return [*under, on_top], asked
