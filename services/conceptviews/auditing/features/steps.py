"""The step and the analysis that learn a view's features."""

from itertools import islice

import numpy as np

from conceptviews.auditing.features.results import FeatureSummary
from conceptviews_shared.heat import ShownFeature
from conceptviews_shared.messages.base import Part
from conceptviews_shared.messages.views import ObjectList
from conceptviews_shared.records import Seed
from conceptviews_shared.runtime.analyses import Case, analysis
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.views.mapped import map_file
from conceptviews_shared.views.view import View

PICTURED_CLASSES, MAPPED_FEATURES = 24, 128


@step("learning features")
def learn(view: View, seed: Seed, context: StepContext) -> Part:
    """The intermediate `view` has the learned features as its activations."""
    from conceptviews.auditing.features.features import fit_features, summarise_features

    def on_disk(shape: tuple[int, int], dtype: type) -> np.ndarray:
        return map_file(context.scratch / "features", dtype, shape, "w+")

    learned = fit_features(view, seed, on_disk)
    summary = summarise_features(view, learned)
    strongest = {each.name: each.strongest for each in summary.profiles}
    leading = [name for each in summary.leading[:PICTURED_CLASSES] for name in each.features]
    shown = {name: strongest[name] for name in leading}
    shown |= {name: rows[:3] for name, rows in strongest.items() if name not in shown}
    atoms = dict(zip(learned.features, learned.dictionary.atoms, strict=True))
    pictured = ObjectList(
        indices=[],
        spare=[row for rows in shown.values() for row in rows],
        features=[
            ShownFeature(name=name, direction=atoms[name].tolist(), rows=rows)
            for name, rows in islice(shown.items(), MAPPED_FEATURES)
        ],
    )
    return context.part(summary, pictured=pictured, intermediates={"view": learned})


@analysis("learned features", FeatureSummary, page=":present", needs=["activations"])
async def features(case: Case) -> Part:
    return await learn(case.view, case.seed)
