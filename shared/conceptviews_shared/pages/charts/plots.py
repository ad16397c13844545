"""Curves and histograms as SVG, and the axes that place their values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from conceptviews_shared.pages.html import render

TICKS = 5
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
# A ReLU's zeros would flatten every other bar, so one that towers this much is cut short.
TOWERING = 4


@dataclass(frozen=True)
class Axis:
    """Maps `low`..`high` to the pixels `start`..`end`."""

    low: float
    high: float
    start: float
    end: float
    logarithmic: bool = False

    def __call__(self, value: float) -> float:
        low, high, at = map(math.log if self.logarithmic else float, (self.low, self.high, value))
        along = (at - low) / (high - low) if high > low else 0.5
        return round(self.start + along * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[float]:
        """A few round values within the range."""
        if self.high <= self.low:
            return [self.low]
        if self.logarithmic:
            powers = range(math.ceil(math.log2(self.low)), math.floor(math.log2(self.high)) + 1)
            return [2.0**power for power in powers[:: math.ceil(len(powers) / 8) or 1]]
        rough = (self.high - self.low) / TICKS
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        # A little slack gives tanh, which never quite reaches them, its ticks at ±1.
        first, last = math.ceil(self.low / step - 0.01), math.floor(self.high / step + 0.01)
        return [index * step for index in range(first, last + 1)]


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
