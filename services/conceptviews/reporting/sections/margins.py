"""Objects near a border between classes, and classes near each other."""

from conceptviews.reporting.charts.histogram import histogram
from conceptviews.reporting.html import render
from conceptviews.reporting.page import Section
from conceptviews.reporting.subject import Subject
from conceptviews_shared.messages.comparison import LiftedSpace


def margins_section(subject: Subject, space: LiftedSpace) -> Section:
    spreads = {"All objects": space.margins, "The model's mistakes": space.mistaken_margins}
    charts = {
        title: histogram(bins.counts, bins.low, bins.high, title=title, height=120)
        for title, bins in spreads.items()
        if bins and any(bins.counts)
    }
    body = render("margins.html", space=space, charts=charts, classes=len(subject.view.classes))
    return Section(subject.anchor("margins"), "Margins and neighbours", body)
