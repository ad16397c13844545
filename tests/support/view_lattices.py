"""The lattice service's steps on a class view, in this process."""

import numpy as np

from conceptviews.lattice.job.messages import SurveyLattice, ZoomIn
from conceptviews.lattice.job.steps import survey_lattice, zoom_in
from conceptviews.lattice.results import LatticeOptions, ViewLattice
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.views.symbolic import SymbolicView, write_symbolic
from conceptviews_shared.views.view_file import write_view
from tests.support.views import view_of


def class_view(weights, classes=None):
    weights = np.asarray(weights, np.float32)
    names = [f"class {at}" for at in range(len(weights))] if classes is None else classes
    return view_of(weights, weights, classes=tuple(names), name="model")


def step_context(folder):
    return StepContext(FolderStore(folder), Settings(), folder, "key", lambda progress: None)


def stored(view, context):
    return context.store.put(lambda path: write_view(view, path))


def study(view, folder, symbolic=None, **options):
    """The ViewLattice of the view, which is dichotomic at 0 unless `symbolic` is given."""
    context, chosen = step_context(folder), LatticeOptions(**options)
    signs = (view.weights > 0).astype(np.uint8)
    dichotomic = SymbolicView("dichotomic", signs, signs)
    fields = {
        "view": stored(view, context),
        "symbolic": context.store.put(lambda path: write_symbolic(symbolic or dichotomic, path)),
        "dichotomic": context.store.put(lambda path: write_symbolic(dichotomic, path)),
        "budget": chosen.budget,
        "seed": 0,
    }
    survey = survey_lattice(SurveyLattice(**fields), context)
    part = zoom_in(ZoomIn(**fields, survey=survey, zoom=chosen.zoom), context)
    (folder / "classes.cxt").write_bytes(context.store.get_bytes(part.files["classes.cxt"]))
    return context.store.get_message(part.summary, ViewLattice)
