import codecs
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import parse_json

Colour = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]


class Record(BaseModel):
    """A stored value. Unknown fields are errors, so that saving never drops what was read."""

    # Any constraint on text also rules out lone surrogates, which could not be saved.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, str_min_length=0)

    def __hash__(self) -> int:
        """A field that is a dictionary counts only in comparisons."""
        values = (self.__dict__[name] for name in type(self).__pydantic_fields__)
        return hash(tuple(value for value in values if not isinstance(value, dict)))


class UnreadableError(EmbrError):
    """A stored file is damaged, newer than this EMBR, or made for another size of photo."""


class Versioned(BaseModel):
    version: int


Stored = TypeVar("Stored", bound=BaseModel)


def parse_stored(kind: type[Stored], data: bytes, path: Path) -> Stored:
    """Read a stored file's content. The default of ``kind.version`` is the newest known version."""
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        version = Versioned.model_validate_json(data).version
        if version > kind.model_fields["version"].default:
            raise UnreadableError(
                f"{path} was written by a newer EMBR (format version {version}). "
                "Update EMBR to open it. The file is kept as it is."
            )
        stored = kind.model_validate_json(data)
        if isinstance(stored, Record):
            parse_json(data)  # pydantic keeps only the last of two fields of one name
    except EmbrError:
        raise
    except ValueError as error:
        cause = first_fault(error) if isinstance(error, ValidationError) else error
        raise UnreadableError(f"{path} is damaged ({cause}). The file is kept as it is.") from error
    return stored


def first_fault(error: ValidationError) -> str:
    """Where and how a value is wrong, in one line."""
    fault = error.errors(include_input=False)[0]
    place = ".".join(map(str, fault["loc"]))
    message = fault["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
