"""``--box``, by which the user says where a person is."""

import math
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.image import image_size
from embr_engine.imaging.skeleton import Box
from embr_engine.tasks.poses.task import MIN_BOX, box_within


def parse_box(text: str) -> Box:
    try:
        left, top, right, bottom = map(float, text.replace(",", " ").split())
    except ValueError:
        left = top = right = bottom = math.nan
    if not (left < right and top < bottom and math.isfinite(right - left + bottom - top)):
        raise EmbrError(
            f"--box takes the left, top, right and bottom in pixels, such as 40,10,180,320, "
            f"not {text!r}."
        )
    return left, top, right, bottom


def box_on(box: Box, photo: Path, called: str) -> Box:
    """The box's part on the photo."""
    width, height = image_size(photo)
    if (within := box_within(box, (height, width))) is None:
        raise EmbrError(
            f"At least {MIN_BOX} pixels of --box must lie on {called}, which is {width}×{height}."
        )
    return within
