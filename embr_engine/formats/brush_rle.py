"""Label Studio's brush masks: the RGBA bytes of a whole photo, as a bit stream of runs.

The stream starts with the number of values (32 bits), their width less one (5 bits), and four
widths of a length, each less one (4 bits). Each run then has a bit for "one repeated value", the
choice among those widths (2 bits), its length less one, and its value or values.
"""

from collections.abc import Sequence

import numpy as np

from embr_engine.imaging.pixel_mask import PixelMask

_CHANNELS = 4
_LENGTH_BITS = (3, 4, 8, 16)
_HALF_OPAQUE = 0.5  # a brush's edge is smoothed


def decode(data: Sequence[int], shape: tuple[int, int]) -> PixelMask:
    """Raises ValueError if the stream is damaged or made for another size."""
    bits = f"{int.from_bytes(bytes([1, *data])):b}"[1:]
    place = 0

    def take(count: int) -> int:
        nonlocal place
        place += count
        if place > len(bits):
            raise ValueError("its run lengths are cut short")
        return int(bits[place - count : place], 2)

    total, value_bits = take(32), take(5) + 1
    length_bits = [take(4) + 1 for _ in range(4)]
    if total != shape[0] * shape[1] * _CHANNELS:
        raise ValueError(f"its run lengths are not those of a {shape[1]}×{shape[0]} photo")
    values, ends, done = [], [], 0
    while done < total:
        is_repeated, length = take(1), take(length_bits[take(2)]) + 1
        for step in [length] if is_repeated else [1] * length:
            done += step
            values.append(take(value_bits))
            ends.append(done)
    if done > total:
        raise ValueError("its run lengths reach past the photo")
    pixels = np.diff(np.array(ends) // _CHANNELS, prepend=0)  # whose alpha lies in each run
    alphas = np.array(values)
    inside = alphas > _HALF_OPAQUE * alphas[pixels > 0].max()
    return PixelMask.from_array(np.repeat(inside, pixels).reshape(shape))


def encode(mask: PixelMask, shape: tuple[int, int]) -> list[int]:
    pixels = mask.to_array(shape).ravel()
    changes = np.flatnonzero(pixels[1:] != pixels[:-1]) + 1
    lengths = np.diff(changes, prepend=0, append=pixels.size) * _CHANNELS
    fields = [f"{pixels.size * _CHANNELS:032b}{7:05b}", *(f"{n - 1:04b}" for n in _LENGTH_BITS)]
    for number, left in enumerate(lengths.tolist(), int(pixels[0])):
        while left:
            length = min(left, 2 ** _LENGTH_BITS[-1])
            choice, width = next(pair for pair in enumerate(_LENGTH_BITS) if length <= 2 ** pair[1])
            fields.append(f"1{choice:02b}{length - 1:0{width}b}{255 * (number % 2):08b}")
            left -= length
    bits = "".join(fields)
    bits += "0" * (-len(bits) % 8)
    return list(int(bits, 2).to_bytes(len(bits) // 8))
