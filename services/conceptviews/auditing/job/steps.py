"""The auditing service's steps."""

from conceptviews.auditing.job.change_steps import CHANGE_STEPS
from conceptviews.auditing.job.repair_steps import fit_head, report_repair
from conceptviews_shared.runtime.legacy import step_table

STEPS = step_table(*CHANGE_STEPS, fit_head, report_repair)
