"""What each filter makes of a feature map.

Down the columns this is Winograd's minimal filtering (Lavin and Gray, CVPR 2016): a band of eight
rows gives four rows of responses to 5×5 filters, for two fifths of the usual products.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# Where polynomials are evaluated, as fractions; the last is ∞. More would cost float32's precision.
_POINTS = np.array([(0, 1), (1, 1), (-1, 1), (2, 1), (-2, 1), (1, 2), (-1, 2), (1, 0)], float)
_WINDOWS_AT_ONCE = 512  # so that they stay in the processor's cache


class FilterBank:
    """P × T × side × side × channels filters, ready for many maps."""

    def __init__(self, filters: np.ndarray) -> None:
        self._shape, side = filters.shape[:2], filters.shape[2]
        self._side = side
        self._into, mixing, self._back = _transforms(side)
        by_row = filters.reshape(-1, side, filters[0, 0, 0].size).swapaxes(0, 1)
        self._filters = np.tensordot(mixing, by_row, 1)

    def responses(self, features: np.ndarray) -> np.ndarray:
        """P × T × rows × columns: each filter's correlation with the map, where it fits inside."""
        (height, width, channels), (stride, span) = features.shape, self._back.shape
        rows, columns = height - self._side + 1, width - self._side + 1
        bands, count = -(-rows // stride), self._filters.shape[1]
        padded = np.zeros((bands * stride + self._side - 1, width * channels), np.float32)
        padded[:height] = features.reshape(height, -1)
        mixed = self._into @ sliding_window_view(padded, span, axis=0)[::stride].swapaxes(1, 2)
        windows = sliding_window_view(mixed, self._side * channels, axis=2)[:, :, ::channels]

        responses = np.empty((count, rows, columns), np.float32)
        step = max(_WINDOWS_AT_ONCE // columns, 1)
        for first in range(0, bands, step):
            unrolled = windows[first : first + step].swapaxes(0, 1)
            products = self._filters @ unrolled.reshape(span, -1, windows.shape[3]).swapaxes(1, 2)
            found = (self._back @ products.reshape(span, -1)).reshape(stride, count, -1, columns)
            for offset, share in enumerate(found):
                target = responses[:, first * stride + offset :: stride][:, :step]
                target[:] = share[:, : target.shape[1]]
        return responses.reshape(*self._shape, rows, columns)


def _transforms(side: int) -> list[np.ndarray]:
    """Of a band's rows, of a filter's rows, and from their products back to rows of responses."""
    if not 1 < side < len(_POINTS):  # nothing to gain: each row is multiplied as it is
        matrices = np.eye(side), np.eye(side), np.ones((1, side))
    else:
        stride = len(_POINTS) + 1 - side
        matrices = np.linalg.inv(_powers(len(_POINTS))).T, _powers(side), _powers(stride).T
    return [matrix.astype(np.float32) for matrix in matrices]


def _powers(count: int) -> np.ndarray:
    """Evaluates a polynomial of ``count`` coefficients at each point."""
    exponents = np.arange(count)
    return _POINTS[:, :1] ** exponents * _POINTS[:, 1:] ** exponents[::-1]
