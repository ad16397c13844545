"""The lattice service's steps."""

from conceptviews.lattice import context_steps, view_steps
from conceptviews_shared.messages import lattice, lattice_steps
from conceptviews_shared.runtime.steps import StepTable

STEPS: StepTable = {
    lattice.CheckZoom: view_steps.check_zoom,
    lattice.SurveyLattice: view_steps.survey_lattice,
    lattice.ZoomIn: view_steps.zoom_in,
    lattice_steps.ReadContext: context_steps.read_context,
    lattice_steps.CountConcepts: context_steps.count_concepts,
    lattice_steps.CountCovers: context_steps.count_covers,
    lattice_steps.FindBasis: context_steps.find_basis,
    lattice_steps.DrawLattice: context_steps.draw_lattice,
    lattice_steps.WriteLattice: context_steps.write_lattice,
    lattice_steps.WriteContext: context_steps.write_context,
    lattice_steps.GatherFindings: context_steps.gather_findings,
}
