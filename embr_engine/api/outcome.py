"""What a job on many files gives back."""

from dataclasses import dataclass, field

from embr_engine.base.wording import counted


@dataclass(frozen=True, kw_only=True, repr=False)
class Outcome:
    """A photo that fails does not stop the others, so look at ``problems``."""

    lines: list[str] = field(default_factory=list)  # what was done, lost or assumed
    problems: list[str] = field(default_factory=list)  # a message for each file that failed

    def __repr__(self) -> str:
        """What a notebook shows under the cell."""
        failed = [f"{counted(len(self.problems), 'problem')}:"] * bool(self.problems)
        return "\n".join([*self.lines, *failed, *(f"  {each}" for each in self.problems)])
