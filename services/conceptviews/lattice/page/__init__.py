"""The lattice of a model's symbolic class view, and the zoom into it."""

from itertools import combinations

from markupsafe import Markup

from conceptviews.lattice.results import Compared, Survey, Tally, ViewLattice, Zoom
from conceptviews_shared.pages.charts.line_diagram import ASSETS, line_diagram
from conceptviews_shared.pages.html import PageFolder, count, counted, mention
from conceptviews_shared.pages.presentation import Figure, Finding, Presentation, Section, Subject

here = PageFolder(__name__)

# A diagram weighs 100 kB or more, and the report of a sweep must stay small.
_MODELS_WITH_DIAGRAMS = 12


def present(subject: Subject, summary: ViewLattice) -> Presentation:
    survey, zoom = summary.survey, summary.zoom
    zoomed = _render("lattice_zoom.html", subject, zoom=zoom, scale=survey.drawn_scale)
    sections = [
        _lattice_section(subject, survey, learned=False),
        Section(subject.anchor("zoom"), "Zoom on classes", zoomed, _closest_pair(zoom), ASSETS),
    ]
    figures = [Figure("Concepts", _tally(survey.concepts.view))]
    return Presentation(sections, {"lattice": summary.figures()}, figures, summary.notices)


def present_features(subject: Subject, survey: Survey) -> Presentation:
    """Show the lattice of the classes by their learned features."""
    section = _lattice_section(subject, survey, learned=True)
    return Presentation([section], {"feature_lattice": survey.concepts})


def _lattice_section(subject: Subject, survey: Survey, *, learned: bool) -> Section:
    body = _render("lattice.html", subject, survey=survey, learned=learned)
    section = Section(
        subject.anchor("lattice"), "Concept lattice", body, [_size_in_words(survey)], ASSETS
    )
    return subject.in_features(section, "Classes that share features") if learned else section


def _render(template: str, subject: Subject, **values: object) -> Markup:
    draw = line_diagram if subject.among <= _MODELS_WITH_DIAGRAMS else None
    return here.render(template, subject=subject, tally=_tally, ratio=_ratio, draw=draw, **values)


def _tally(tally: Tally) -> str:
    return count(tally.value) if tally.complete else f"≥ {count(tally.value)}"


def _ratio(both: Compared) -> float | None:
    """Two lower bounds say nothing about each other."""
    comparable = both.view.complete and both.random.complete and both.random.value
    return both.view.value / both.random.value if comparable else None


def _size_in_words(survey: Survey) -> Finding:
    view, random = survey.concepts.view, survey.concepts.random
    if not view.complete:
        return Finding(
            f"The lattice of the classes is too large to count: the budget was spent after "
            f"{count(view.value)} concepts."
        )
    chance = count(random.value) if random.complete else f"more than {count(random.value)}"
    return Finding(
        f"The classes form {counted(view.value, 'concept')}, where a random view of the same "
        f"density has {chance}."
    )


def _closest_pair(zoom: Zoom) -> list[Finding]:
    if len(zoom.classes) < 2:
        return []

    def overlap(pair: tuple[int, int]) -> float:
        a, b = pair
        return zoom.shared[a][b] / (zoom.shared[a][a] + zoom.shared[b][b] - zoom.shared[a][b])

    a, b = max(combinations(range(len(zoom.classes)), 2), key=overlap)
    pair = f"{mention(zoom.classes[a])} and {mention(zoom.classes[b])}"
    if zoom.differences[a][b] == 0:
        twins = Finding(f"{pair} have the same attributes, so no concept tells them apart.")
        return [twins] if zoom.requested else []  # The section on fidelity names all such pairs.
    among = "the chosen classes" if zoom.requested else "the classes that are separated worst"
    return [
        Finding(
            f"Of {among}, {pair} are the most alike: they share "
            f"{counted(zoom.shared[a][b], 'concept')} of their {count(zoom.shared[a][a])} and "
            f"{count(zoom.shared[b][b])}."
        )
    ]
