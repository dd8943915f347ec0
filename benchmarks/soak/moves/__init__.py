"""What the monkey may do. A move says what it did, or gives None if it cannot be done now.

Where a gesture alone tells what must become of the document, the move checks that.
"""

from benchmarks.soak.moves import editing, folders, tracking, window  # noqa: F401
from benchmarks.soak.moves.registry import MOVES

__all__ = ["MOVES"]
