"""The lattice service's steps on a class view, in this process."""

import numpy as np

from conceptviews.lattice.results import LatticeOptions, Survey
from conceptviews.lattice.steps import survey_lattice, zoom_in
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.views.symbolic import SymbolicView
from tests.support.views import view_of


def class_view(weights, classes=None):
    weights = np.asarray(weights, np.float32)
    names = [f"class {at}" for at in range(len(weights))] if classes is None else classes
    return view_of(weights, weights, classes=tuple(names), name="model")


def step_context(folder):
    return StepContext(FolderStore(folder), Settings(), folder, "key", lambda progress: None)


def study(view, folder, symbolic=None, **options):
    """The ViewLattice of the view, which is dichotomic at 0 unless `symbolic` is given."""
    context, chosen = step_context(folder), LatticeOptions(**options)
    signs = (view.weights > 0).astype(np.uint8)
    dichotomic = SymbolicView("dichotomic", signs, signs)
    views = view, symbolic or dichotomic, dichotomic
    part = survey_lattice.function(*views, chosen.budget, 0, context)
    (folder / "classes.cxt").write_bytes(context.store.get_bytes(part.files["classes.cxt"]))
    survey = context.store.get_message(part.summary, Survey)
    return zoom_in.function(*views, survey, chosen, 0, context)
