"""The fields that a document's objects have in common."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field

from embr_engine.base.record import Colour, Record

Source = Literal["person", "import", "model"]


def is_none(value: object) -> bool:
    return value is None


class SolvedObject(Record):
    """Something that the solver answers."""

    id: int
    risk: float | None = Field(default=None, ge=0, le=1)  # the answer's expected loss
    # pending: the answer is older than the hints; picked: it follows the sliders;
    # fixed: chosen, accepted or imported, so only an edit of this object changes it.
    state: Literal["pending", "picked", "fixed"] = "pending"
    source: Source = "person"  # a person's edit of a model's label makes it theirs
    cues: Literal["classic", "deep"] = "classic"  # which made the answer
    # The entropy of the candidates, and the answer's calibrated IoU or PCK.
    entropy: float | None = Field(default=None, ge=0, exclude_if=is_none)
    accuracy: float | None = Field(default=None, ge=0, le=1, exclude_if=is_none)
    checked: bool = False  # the accuracy's estimate was checked for this model and kind of answer

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """The entropy and the accuracy speak of the same answer as the risk, and lapse with it."""
        if update and update.get("risk", self.risk) != self.risk:
            update = {"entropy": None, "accuracy": None, "checked": False, **update}
        return super().model_copy(update=update, deep=deep)


class NamedObject(SolvedObject):
    """A single object, of one class."""

    label: str
    colour: Colour
    hidden: bool = False
    crowd: bool = False
