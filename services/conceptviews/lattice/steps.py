"""The lattice service's steps."""

from conceptviews.lattice import context_steps, view_steps
from conceptviews_shared.messages import lattice as messages
from conceptviews_shared.runtime.steps import StepTable

STEPS: StepTable = {
    messages.CheckZoom: view_steps.check_zoom,
    messages.SurveyLattice: view_steps.survey_lattice,
    messages.ZoomIn: view_steps.zoom_in,
    messages.ReadContext: context_steps.read_context,
    messages.CountConcepts: context_steps.count_concepts,
    messages.CountCovers: context_steps.count_covers,
    messages.FindBasis: context_steps.find_basis,
    messages.DrawLattice: context_steps.draw_lattice,
    messages.WriteLattice: context_steps.write_lattice,
    messages.WriteContext: context_steps.write_context,
    messages.GatherFindings: context_steps.gather_findings,
}
