"""Overlaps of packed masks by the processor's own bit count."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from embr_engine.base.compiled import kernel

_ROWS_AT_ONCE = 48  # so that they stay in the nearest cache


def add_by_bit_counts(shared: np.ndarray, masks: np.ndarray, tile: np.ndarray) -> None:
    """Add to ``shared``, on and above its diagonal, the bits that each two rows of ``tile`` share.

    ``masks`` gives each row's place in ``shared``, in rising order.
    """
    whole_vectors = np.pad(tile, ((0, 0), (0, -tile.shape[1] % 256)))
    _add_shared_bits(shared, masks, np.ascontiguousarray(whole_vectors).view(np.int64))


@kernel
def _add_shared_bits(shared: np.ndarray, masks: np.ndarray, words: np.ndarray) -> None:
    for start in range(0, len(masks), _ROWS_AT_ONCE):
        end = min(start + _ROWS_AT_ONCE, len(masks))
        for one in range(end):
            for other in range(max(start, one), end):
                total = 0
                for word in range(words.shape[1]):
                    total += _bit_count(words[one, word] & words[other, word])  # type: ignore[call-arg]
                shared[masks[one], masks[other]] += total


@intrinsic
def _bit_count(typing_context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])
