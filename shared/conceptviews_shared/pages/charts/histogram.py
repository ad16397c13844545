"""How values are spread (the paper's Figure 3)."""

from collections.abc import Sequence

from markupsafe import Markup

from conceptviews_shared.pages.charts.axes import Axis
from conceptviews_shared.pages.html import render

# A ReLU's zeros would flatten every other bar, so one that towers this much is cut short.
TOWERING = 4


def histogram(
    counts: Sequence[float],
    low: float,
    high: float,
    *,
    title: str,
    threshold: float | None = None,
    width: int = 460,
    height: int = 150,
) -> Markup:
    """Equal bins from `low` to `high`. `title` is for screen readers."""
    *_, second, tallest = sorted([0, *counts])
    cut = tallest > TOWERING * second > 0
    top = 1.25 * second if cut else tallest or 1
    x, y = Axis(low, high, 10, width - 10), Axis(0, top, height - 20, 14)
    bins = Axis(0, len(counts), x.start, x.end)
    outline = "".join(f"V{y(min(each, top))}H{bins(at + 1)}" for at, each in enumerate(counts))
    peak = list(counts).index(tallest)
    return render(
        "charts/histogram.html",
        title=title,
        width=width,
        height=height,
        x=x,
        y=y,
        outline=f"M{x.start} {y.start}{outline}V{y.start}Z",
        threshold=threshold if threshold is not None and low <= threshold <= high else None,
        cut_at=bins(peak + 0.5) if cut else None,
        cut_share=tallest / (sum(counts) or 1),
    )
