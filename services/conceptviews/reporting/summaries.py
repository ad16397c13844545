"""All that the services found out about one model."""

from dataclasses import dataclass
from typing import Self

from conceptviews_shared.messages.analysis import AnalysedModel
from conceptviews_shared.messages.base import Notice
from conceptviews_shared.messages.comparison import Assessment, LiftedSpace
from conceptviews_shared.messages.explanation import Explanation
from conceptviews_shared.messages.extraction import ExtractionSummary, Thumbnails
from conceptviews_shared.messages.lattice import ViewLattice
from conceptviews_shared.messages.scaling import ScalingSummary
from conceptviews_shared.storage.store import Store
from conceptviews_shared.views.view import View
from conceptviews_shared.views.view_file import open_view


@dataclass(frozen=True)
class Summaries:
    view: View
    extraction: ExtractionSummary
    scaling: ScalingSummary
    assessment: Assessment
    lifted_space: LiftedSpace
    lattice: ViewLattice
    explanation: Explanation
    thumbnails: Thumbnails | None

    @classmethod
    def load(cls, store: Store, model: AnalysedModel) -> Self:
        return cls(
            open_view(store.path(model.view)),
            store.get_message(model.extraction, ExtractionSummary),
            store.get_message(model.scaling, ScalingSummary),
            store.get_message(model.assessment, Assessment),
            store.get_message(model.lifted_space, LiftedSpace),
            store.get_message(model.lattice, ViewLattice),
            store.get_message(model.explanation, Explanation),
            store.get_message(model.thumbnails, Thumbnails) if model.thumbnails else None,
        )

    @property
    def warnings(self) -> list[Notice]:
        """In the order of the data's flow, since an early fault spoils all that follows."""
        parts = (
            self.extraction,
            self.scaling,
            self.assessment,
            self.lifted_space,
            self.lattice,
            self.explanation,
        )
        return list(dict.fromkeys(notice for part in parts for notice in part.notices))
