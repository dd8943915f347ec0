"""The flags that name a task, its model and labelled data."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.cli import options
from embr_engine.cli.console import console
from embr_engine.cli.cues import CueFlags
from embr_engine.cli.methods import METHODS_FROM_FILES, ScribbleFlags, mask_method
from embr_engine.tasks.registry import MASKS, TASKS, Method, Task

if TYPE_CHECKING:
    from embr_engine.tasks.cases import Case


@dataclass(frozen=True, kw_only=True)
class DataFlags:
    task: Annotated[str, typer.Argument(metavar="|".join(TASKS), help="The task.")]
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A data set, or a folder with accepted work.")
    ]
    split: Annotated[
        str | None, options.word_option("NAME", "A part of PARSE or VOC; test by default.")
    ] = None
    scribbles: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A scribble set's strokes.")
    ] = None
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="A COCO file's photos.")] = None
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Use N cases, evenly spaced.")
    ] = None
    model: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="As for the task's own command.")
    ] = None

    @property
    def chosen_task(self) -> Task:
        check_choice("The task", self.task.lower(), tuple(TASKS))
        return TASKS[self.task.lower()]

    def method(
        self, scribble_flags: ScribbleFlags, cue_flags: CueFlags, usual: str | None
    ) -> Method:
        if (task := self.chosen_task) is MASKS:
            return mask_method(self.model or "default", scribble_flags, cue_flags, usual)
        if scribble_flags.changes():
            raise EmbrError(
                "--superpixels, --edge-weight and --cue-weight are for the task segment."
            )
        file = Path(self.model) if self.model else None
        return METHODS_FROM_FILES[task.name](file, cue_flags, usual)

    def cases(self, method: Method, *, chosen_too: bool = False) -> list["Case"]:
        # Imported late, so that help and refusals are quick.
        from embr_engine.evaluation.data_sets import read_cases
        from embr_engine.tasks.cases import spaced

        cases, left_out = read_cases(
            self.data, method, self.split, self.scribbles, self.images, chosen_too=chosen_too
        )
        for message in left_out:
            console.print(message)
        return spaced(cases, self.limit or len(cases))
