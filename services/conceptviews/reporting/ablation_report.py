"""The ablation report."""

from conceptviews_shared.runtime.steps import StepTable

STEPS: StepTable = {}
