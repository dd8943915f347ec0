from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """A stored value. Unknown fields are errors, so that saving never drops what was read."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
