"""How a slider's positions map to values."""

import math
from dataclasses import dataclass

STEPS = 1000


@dataclass(frozen=True)
class LogScale:
    """Logarithmic from ``low`` to ``high``; the very ends may stand for 0 and ∞."""

    low: float
    high: float
    from_zero: bool = False
    to_infinity: bool = False
    is_whole: bool = False

    def value(self, position: int) -> float:
        if position == 0 and self.from_zero:
            return 0.0
        if position == STEPS and self.to_infinity:
            return math.inf
        value = self.low * (self.high / self.low) ** (position / STEPS)
        # Rounded, so that the number shown is the very number in use.
        return round(value) if self.is_whole else float(f"{value:.3g}")

    def position(self, value: float) -> int:
        if value in (0, math.inf):
            return STEPS if value else 0
        position = round(STEPS * math.log(value / self.low) / math.log(self.high / self.low))
        return min(max(position, int(self.from_zero)), STEPS - self.to_infinity)
