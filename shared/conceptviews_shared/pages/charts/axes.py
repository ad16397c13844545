"""From values to positions."""

import math
from dataclasses import dataclass

TICKS = 5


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
