"""A share between 0 and 1 against a size, for several series."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from conceptviews_shared.pages.charts.axes import Axis
from conceptviews_shared.pages.html import render

WIDTH, HEIGHT = 480, 260
COLOURS = ("blue", "orange", "green", "pink", "red", "grey")
# Shapes tell the series apart where colour cannot.
MARKERS = (
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "m-4-4h8v8h-8z",
    "m0-5l5 9h-10z",
    "m0-5.5l5.5 5.5l-5.5 5.5l-5.5-5.5z",
    "m0 5l5-9h-10z",
    "m-5-1.5h10v3h-10z",
)


def curves(
    series: Mapping[str, Sequence[tuple[float, float]]],
    *,
    x_title: str,
    y_title: str,
    goal: float | None = None,
) -> Markup:
    """Each series is a list of (positive size, share). Sizes lie on a logarithmic axis."""
    sizes = [size for points in series.values() for size, _ in points]
    return render(
        "charts/curves.html",
        series=list(zip(series, map(sorted, series.values()), COLOURS, MARKERS, strict=False)),
        x=Axis(min(sizes) / 1.4, max(sizes) * 1.4, 44, WIDTH - 104, logarithmic=True),
        y=Axis(0, 1, HEIGHT - 38, 8),
        x_title=x_title,
        y_title=y_title,
        goal=goal,
        width=WIDTH,
        height=HEIGHT,
    )
