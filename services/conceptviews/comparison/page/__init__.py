"""What comparison shows of one model: close calls, and classes that lie near each other."""

from conceptviews.comparison.results import LiftedSpace
from conceptviews_shared.pages.charts.plots import histogram
from conceptviews_shared.pages.html import PageFolder
from conceptviews_shared.pages.presentation import Presentation, Section, Subject

here = PageFolder(__name__)


def present(subject: Subject, space: LiftedSpace) -> Presentation:
    spreads = {f"All {subject.noun}s": space.margins, "The model's errors": space.mistaken_margins}
    charts = {
        title: histogram(bins.counts, bins.low, bins.high, title=title, height=120)
        for title, bins in spreads.items()
        if bins and any(bins.counts)
    }
    body = here.render("margins.html", subject=subject, space=space, charts=charts)
    title = "Close calls and similar classes"
    return Presentation([Section(subject.anchor("margins"), title, body, topic="failures")])
