"""Moses n-best lists: ``id ||| translation ||| features ||| total score``, and maybe more."""

import io
import math
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import read_text

MAX_MEGABYTES = 1000
MAX_CHARACTERS = 20_000  # of one translation


def read_nbest(path: Path) -> dict[int, list[tuple[str, float]]]:
    """Each sentence's translations and their scores, in the file's order."""
    sentences: dict[int, list[tuple[str, float]]] = {}
    for number, line in enumerate(io.StringIO(read_text(path, MAX_MEGABYTES), newline=None), 1):
        if line.strip():
            try:
                sentence, translation, score = _parse(line)
            except EmbrError as error:
                raise EmbrError(f"Line {number} of {path} {error}.") from None
            sentences.setdefault(sentence, []).append((translation, score))
    if not sentences:
        raise EmbrError(f"{path} is empty: it holds no candidates.")
    return sentences


def _parse(line: str) -> tuple[int, str, float]:
    fields = [field.strip() for field in line.split("|||")]
    if len(fields) < 3:
        raise EmbrError("is not of the form: id ||| translation ||| features ||| score")
    sentence, translation, *_, total = fields[:4]
    if not (sentence.isdecimal() and len(sentence) < 19):
        raise EmbrError(f"starts with {sentence[:40]!r}, which is not a sentence's number")
    if len(translation) > MAX_CHARACTERS:
        raise EmbrError(f"has a translation past the limit of {MAX_CHARACTERS:,} characters")
    try:
        score = float(total)
    except ValueError:
        raise EmbrError(f"has the score {total[:40]!r}, which is not a number like -1.5") from None
    if not math.isfinite(score):
        raise EmbrError(f"has a score that is {'NaN' if math.isnan(score) else 'infinite'}")
    return int(sentence), translation, score
