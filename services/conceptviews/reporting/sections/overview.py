"""Every model's main figures in one table."""

from collections.abc import Sequence

from conceptviews.reporting.html import render
from conceptviews.reporting.page import Section
from conceptviews.reporting.subject import Subject
from conceptviews.reporting.summaries import Summaries


def overview_section(subjects: Sequence[Subject], models: Sequence[Summaries]) -> Section:
    rows = list(zip(subjects, models, strict=True))
    return Section("overview", "At a glance", render("overview.html", rows=rows))
