"""Whether some label images are binary masks, maps of classes or maps of instance ids.

It is decided for the set as a whole, since a map with only the value 1 could be any of them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.formats.class_tables import LABELMAP
from embr_engine.formats.label_maps import Style, pieces, read_map
from embr_engine.formats.masks import load_mask
from embr_engine.imaging.pixel_mask import PixelMask

Kind = Literal["binary", "classes", "instances"]

_FILES_SAMPLED = 20
_HIGHEST_DEFAULT_CLASS = 127
_MIN_INSTANCES = 4  # in an 8-bit PNG, before its values look like ids
_MIN_WHOLE_SHARE = 0.9
_MAX_BODY_SHARE = 0.1
_INSTANCE_WORD = re.compile(r"(?<![a-z])(inst|instances?|instanceids|cp_masks)(?![a-z])")
_CLASS_WORD = re.compile(r"(?<![a-z])(class|classes|semantic|labelids|labeltrainids)(?![a-z])")


@dataclass(frozen=True)
class _Sample:
    style: Style
    segments: dict[int, PixelMask]
    vote: int  # 1 for a map, -1 for a binary mask, 0 for either


def kind_of(files: Sequence[Path], class_table: Path | None = None) -> Kind:
    samples = [_sample(path) for path in files[:: max(1, len(files) // _FILES_SAMPLED)]]
    votes = sum(sample.vote for sample in samples)
    maps = [sample for sample in samples if sample.segments]
    is_wide = any(sample.style.dtype != "uint8" for sample in maps)
    if class_table and class_table.name.lower() == LABELMAP:
        return "classes"
    if votes < 0 or not (votes or class_table or is_wide):
        return "binary"
    words = "/".join(files[0].with_suffix("").parts[-3:]).casefold()
    if _CLASS_WORD.search("/".join(words.split("/")[-2:])):
        return "classes"
    if _INSTANCE_WORD.search(words) or (is_wide and not class_table):
        return "instances"
    if (class_table and not is_wide) or any(sample.style.has_voc_colours for sample in maps):
        return "classes"
    is_tiff = files[0].suffix.lower() in (".tif", ".tiff") and not class_table
    return "instances" if _look_like_ids(maps, 2 if is_tiff else _MIN_INSTANCES) else "classes"


def _look_like_ids(maps: Sequence[_Sample], min_count: int) -> bool:
    """Many values, each in one piece. Layers of a scan are so too, but the same in every map."""
    from scipy.ndimage import label

    if max((len(sample.segments) for sample in maps), default=0) < min_count:
        return False
    if len(maps) > 2 and len({tuple(sample.segments) for sample in maps}) == 1:
        return False
    masks = [mask for sample in maps for mask in list(sample.segments.values())[:50]]
    whole = sum(label(mask.crop(), np.ones((3, 3)))[1] == 1 for mask in masks)
    return bool(whole >= _MIN_WHOLE_SHARE * len(masks))


def _sample(path: Path) -> _Sample:
    try:
        load_mask(path)
        is_mask = True
    except EmbrError:
        is_mask = False
    try:
        values, style = read_map(path, None)
        segments = pieces(values)
    except (EmbrError, ValueError):
        return _Sample(Style(), {}, -is_mask)
    if set(segments) <= {1}:
        return _Sample(style, segments, 0)
    if style.kind == "colour":
        if len(segments) == 1:  # the only object, or the only class on this photo
            return _Sample(style, segments, 0)
    elif style.has_voc_colours:
        is_mask = False
    else:
        white = max(segments)
        is_plain = any(set(segments) <= {128 * step, 255 * step} for step in (1, 257))
        is_plain |= style.is_8_bit and len(segments) <= 2
        is_mask &= white > _HIGHEST_DEFAULT_CLASS and (is_plain or _is_blurred(segments))
    return _Sample(style, segments, -1 if is_mask else 1)


def _is_blurred(segments: dict[int, PixelMask]) -> bool:
    """A soft mask's greys lie along its edge, while a class or an object has a body."""
    from scipy.ndimage import binary_erosion

    white = max(segments)
    greys = [mask for value, mask in segments.items() if 0.06 < value / white < 0.94]
    greys = greys[:: max(1, len(greys) // _FILES_SAMPLED)]
    body = sum(int(binary_erosion(mask.crop(), np.ones((3, 3))).sum()) for mask in greys)
    return body < _MAX_BODY_SHARE * sum(mask.area for mask in greys)
