"""The `analyze` job, and every analysis that it runs, in the order of the report."""

from typing import Any, Literal

from pydantic import Field, create_model

from conceptviews.auditing.diff.steps import changes
from conceptviews.auditing.features.steps import features
from conceptviews.auditing.naming.steps import names
from conceptviews.auditing.steps import audit, explorer
from conceptviews.comparison.steps import comparison, margins
from conceptviews.documents.steps import text_concepts
from conceptviews.explanation.steps import explanation, feature_confusions, feature_rules
from conceptviews.extraction.steps.views import view
from conceptviews.extraction.triggers.steps import triggers
from conceptviews.lattice.steps import feature_lattice, lattice
from conceptviews.reporting.steps import ReportJob, report_on
from conceptviews.scaling.steps import feature_symbols, fidelity, symbols
from conceptviews_shared.messages.base import Outputs
from conceptviews_shared.messages.sources import File

ANALYSES = (
    view,
    text_concepts,
    audit,
    triggers,
    features,
    names,
    symbols,
    fidelity,
    feature_symbols,
    feature_confusions,
    feature_rules,
    feature_lattice,
    explanation,
    lattice,
    explorer,
    margins,
    changes,
    comparison,
)


class AnalyzeInputs(ReportJob):
    """Analyse models on one data set, view files or tables of predictions, and compare them."""

    kind: Literal["analyze"] = "analyze"
    knowledge: list[File] = Field(default_factory=list, max_length=100)


_OPTIONS: dict[str, Any] = {
    name: (kind, kind()) for each in ANALYSES for name, kind in each.options.items()
}
AnalyzeJob: Any = create_model(
    "AnalyzeJob", __base__=AnalyzeInputs, __doc__=AnalyzeInputs.__doc__, **_OPTIONS
)


async def analyze_job(job: AnalyzeJob) -> Outputs:
    return await report_on(job)
