"""What ten times the work may cost."""

from benchmarks.stopwatch import Cost
from benchmarks.table import at_most, figure

FLAT, LINEAR, PAIRS = 1, 10, 100  # by how much a job itself grows
# What two runs of the same work may differ by.
NOISE, NOISE_MEGABYTES = 1.25, 20


def costs_beside_limits(small: Cost, large: Cost, time_need: int, memory_need: int) -> list[str]:
    """Four cells: both times and the limit, then the same for memory."""
    before, after = 1000 * small.gigabytes, 1000 * large.gigabytes
    time = at_most(NOISE * time_need * small.seconds)
    memory = at_most(memory_need * (before + NOISE_MEGABYTES))
    return [
        f"{small.seconds:.2f} → {figure(large.seconds, '{:.2f} s', time)}",
        time.text("{:.2f} s"),
        f"{before:.0f} → {figure(after, '{:,.0f} MB', memory)}",
        memory.text("{:,.0f} MB"),
    ]
