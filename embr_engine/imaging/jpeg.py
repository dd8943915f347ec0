"""JPEGs that Pillow refuses though they are whole: without an end marker, or of over 8 bits."""

import io
import re

from PIL import Image

END_MARKER = b"\xff\xd9"

_FRAMES = (0xC1, 0xC2, 0xC3, 0xC9, 0xCA)  # those whose samples may have more than 8 bits
_PROGRESSIVE_FRAME = b"\xff\xc2"
_SCAN = re.compile(b"\xff\xda")
# Any bytes that hold no marker. One alone may end the last block just as the marker does.
_FILLERS = [bytes(range(first, first + 64)) for first in (0x35, 0x70, 0x9B, 0xBE)]


def with_end_marker(content: bytes) -> bytes:
    """The file with the marker added. Raises OSError if it lacks more than that.

    libjpeg paints what is missing grey once it meets the marker, and Pillow hides its warning. So
    the file is decoded again with filler in that place, which a whole picture does not depend on.
    """
    content = content.removesuffix(END_MARKER[:1])
    with Image.open(io.BytesIO(content + END_MARKER), formats=["JPEG"]) as mended:
        is_progressive = bool(mended.info.get("progressive"))
        if is_progressive and not _has_all_scans(content, len(mended.getbands())):
            raise OSError("scans are missing")
        pixels = mended.tobytes()
    for filler in _FILLERS:
        filled = content + filler + END_MARKER * is_progressive
        with Image.open(io.BytesIO(filled), formats=["JPEG"]) as other:
            if other.tobytes() != pixels:
                raise OSError("pixels are missing")
    return content + END_MARKER


def with_8_bit_header(content: bytes) -> bytes | None:
    """A copy of a deeper JPEG from which Pillow reads the size and EXIF. None for any other."""
    at = 2
    while len(segment := content[at : at + 5]) == 5 and segment[0] == 0xFF:
        if segment[1] in _FRAMES:
            return content[: at + 4] + b"\x08" + content[at + 5 :] if 8 < segment[4] <= 16 else None
        at += 2 + int.from_bytes(segment[2:4])
    return None


def _has_all_scans(content: bytes, components: int) -> bool:
    """Whether every coefficient got its last bit. No decoder tells: each scan ends a picture."""
    finished: set[tuple[int, int]] = set()
    for scan in _SCAN.finditer(content, content.rfind(_PROGRESSIVE_FRAME)):
        length = int.from_bytes(content[scan.end() : scan.end() + 2])
        header = content[scan.end() + 3 : scan.end() + length]
        if len(header) >= 5 and header[-1] & 0x0F == 0:
            coefficients = range(header[-3], header[-2] + 1)
            finished.update((part, at) for part in header[:-3:2] for at in coefficients)
    return len(finished) == 64 * components
