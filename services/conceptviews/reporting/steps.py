"""The reporting service's steps: each kind of report brings its own."""

from conceptviews.reporting import ablation_report, analysis_report, documents_report
from conceptviews_shared.runtime.steps import StepTable

STEPS: StepTable = {**analysis_report.STEPS, **ablation_report.STEPS, **documents_report.STEPS}
